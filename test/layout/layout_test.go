// Package layout_test holds the module to its rules on which package may import which.
package layout_test

import (
	"errors"
	"go/build"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	root   = "../.."
	module = "github.com/stepmesh/stepmesh/"
)

// Each name stands for a package and all below it. The module's own go without its path.
var (
	storage   = []string{"github.com/redis", "go.etcd.io/bbolt", "checkpointsvc", "internal/storage/kv/rediskv", "internal/storage/kv/boltkv"}
	services  = slices.Concat(storage, []string{"coordinator", "nodeworker", "toolsvc", "internal/process/devmesh", "internal/storage/kv", "github.com/nats-io"})
	userCode  = []string{"graph", "agent", "nodeworker", "toolsvc", "examples"}
	semantics = []string{"graph", "coordinator", "internal/engine/superstep", "internal/engine/spec", "internal/engine/reduce", "internal/engine/value"}
	impure    = slices.Concat(services, []string{
		"net", "os", "syscall", "io/fs", "database", "time", "math/rand", "crypto/rand", "hash/maphash", "log", "internal/transport/rpc",
	})
)

var neverImports = map[string][]string{
	"graph":                     services,
	"client":                    services,
	"agent":                     services,
	"store":                     services,
	"internal/engine/superstep": impure,
	"coordinator":               slices.Concat(storage, userCode),
	"nodeworker":                slices.Concat(storage, []string{"coordinator"}),
	"toolsvc":                   slices.Concat(storage, []string{"coordinator"}),
	"checkpointsvc":             semantics,

	// The player must not be able to see what a case expects.
	"test/conformance/internal/player": {"test/conformance/internal/corpus"},
}

func within(path, tree string) bool { return path == tree || strings.HasPrefix(path, tree+"/") }

// readImports maps each of the module's packages to what it imports outside its tests.
func readImports(t *testing.T) map[string][]string {
	t.Helper()
	imports := map[string][]string{}
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || path == "." {
			return err
		}
		if name := entry.Name(); strings.HasPrefix(name, ".") || name == "testdata" || name == "node_modules" {
			return fs.SkipDir
		}
		pkg, err := build.ImportDir(filepath.Join(root, path), 0)
		if _, empty := errors.AsType[*build.NoGoError](err); empty {
			return nil
		}
		for _, imported := range pkg.Imports {
			imports[path] = append(imports[path], strings.TrimPrefix(imported, module))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

// reach maps all that a package imports, directly or through the module's own packages, to the
// way there. It does not look inside the generated wire types, which are only data to the engine.
func reach(imports map[string][]string, from string) map[string]string {
	ways := map[string]string{}
	for queue := []string{from}; len(queue) > 0; queue = queue[1:] {
		for _, next := range imports[queue[0]] {
			if ways[next] == "" && !within(queue[0], "proto") {
				ways[next], queue = ways[queue[0]]+" → "+next, append(queue, next)
			}
		}
	}
	return ways
}

func breaches(imports map[string][]string, from string, forbidden []string) (found []string) {
	for path, way := range reach(imports, from) {
		if slices.ContainsFunc(forbidden, func(tree string) bool { return within(path, tree) }) {
			found = append(found, from+way)
		}
	}
	slices.Sort(found)
	return found
}

func TestImportRules(t *testing.T) {
	imports := readImports(t)
	if !slices.ContainsFunc(breaches(imports, "stepmeshtest", storage), func(way string) bool { return strings.Contains(way, "go-redis") }) {
		t.Fatal("the check cannot see that the test kit reaches Redis, so it would miss a real breach")
	}
	for _, pkg := range slices.Sorted(maps.Keys(imports)) {
		for tree, forbidden := range neverImports {
			if !within(pkg, tree) {
				continue
			}
			for _, way := range breaches(imports, pkg, forbidden) {
				t.Errorf("forbidden import: %s", way)
			}
		}
	}
}

// The uuid package hides a clock and a random source behind an import that the engine needs.
func TestEngineMakesOnlyHashedUUIDs(t *testing.T) {
	imports := readImports(t)
	for _, pkg := range append(slices.Collect(maps.Keys(reach(imports, "internal/engine/superstep"))), "internal/engine/superstep") {
		if !slices.Contains(imports[pkg], "github.com/google/uuid") {
			continue
		}
		files, err := build.ImportDir(filepath.Join(root, pkg), 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range files.GoFiles {
			source, err := os.ReadFile(filepath.Join(files.Dir, name))
			if err != nil {
				t.Fatal(err)
			}
			for _, use := range regexp.MustCompile(`\buuid\.\w+`).FindAllString(string(source), -1) {
				if use != "uuid.NewSHA1" && use != "uuid.Nil" {
					t.Errorf("%s/%s uses %s", pkg, name, use)
				}
			}
		}
	}
}
