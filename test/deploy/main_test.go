package deploy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/stepmesh/stepmesh/internal/cli"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

const (
	root     = "../.."
	patience = 4 * time.Minute
)

// bin holds the image's programs. Its stepmesh is this test binary under another name.
var bin string

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "stepmesh" {
		os.Exit(cli.Main())
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "STEPMESH_") || strings.HasPrefix(name, "OTEL_") {
			os.Unsetenv(name)
		}
	}
	bin = must(os.MkdirTemp("", "stepmesh-deploy-"))
	defer os.RemoveAll(bin)
	check(os.Symlink(must(os.Executable()), filepath.Join(bin, "stepmesh")))
	check(os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1"))
	m.Run()
}

// check and must are for the tests' own files and sockets.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func write(path, text string) string {
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path+".new", []byte(text), 0o600))
	check(os.Rename(path+".new", path))
	return path
}

var buildExample = sync.OnceValues(func() (string, error) {
	path := filepath.Join(bin, "example")
	// Built as this test was, it finds its packages in the cache.
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	build := exec.Command("go", "build", fmt.Sprint("-race=", race), "-ldflags=-s", "-o", path, root+"/k8s/example")
	_, err := output(build)
	return path, err
})

func program(t *testing.T, name string) (path string) {
	t.Helper()
	var err error
	switch name {
	case "stepmesh":
		path = filepath.Join(bin, name)
	case "example", "/worker":
		path, err = buildExample()
	case "python":
		path, err = testenv.Python()
	default:
		path, err = testenv.Binary(name)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func command(t *testing.T, env []string, name string, args ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program(t, name), args...)
	cmd.Env = append(os.Environ(), env...)
	return cmd
}

// output returns standard output, and puts standard error in the error.
func output(cmd *exec.Cmd) (string, error) {
	text, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w: %s", cmd, err, failure.Stderr)
	}
	return string(text), err
}

func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	text, err := output(cmd)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return text
}

// await polls less often and for longer than testenv does, since some of its checks start a process.
func await(t *testing.T, what string, done func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := done(); err != nil; err = done() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// manifests are Kubernetes objects.
type manifests []gjson.Result

func render(t *testing.T, overlays ...string) (objects manifests) {
	t.Helper()
	// This tells Go's test cache about the files that Kustomize reads.
	check(fs.WalkDir(os.DirFS(root+"/k8s"), ".", func(_ string, _ fs.DirEntry, err error) error { return err }))
	for _, overlay := range overlays {
		var warnings bytes.Buffer
		build := command(t, nil, "kustomize", "build", filepath.Join(root, overlay))
		build.Stderr = &warnings
		text, err := build.Output()
		if err != nil || warnings.Len() > 0 {
			t.Fatalf("kustomize build %s: %v\n%s", overlay, err, &warnings)
		}
		documents := yaml.NewDecoder(bytes.NewReader(text))
		for {
			var object any
			err := documents.Decode(&object)
			if errors.Is(err, io.EOF) {
				break
			}
			objects = append(objects, gjson.ParseBytes(must(json.Marshal(must(object, err)))))
		}
	}
	return objects
}

func (m manifests) of(kinds ...string) manifests {
	return slices.DeleteFunc(slices.Clone(m),
		func(object gjson.Result) bool { return !slices.Contains(kinds, object.Get("kind").Str) })
}

func (m manifests) workloads() manifests { return m.of("Deployment", "StatefulSet") }

func (m manifests) find(t *testing.T, name string) gjson.Result {
	t.Helper()
	position := slices.IndexFunc(m, func(object gjson.Result) bool { return nameOf(object) == name })
	if position < 0 {
		t.Fatalf("the manifests refer to %q, and there is none of that kind", name)
	}
	return m[position]
}

func nameOf(object gjson.Result) string { return object.Get("metadata.name").Str }

func texts(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.String())
	}
	return all
}

// selects applies a label selector that uses no operator but In.
func selects(selector gjson.Result, labels map[string]gjson.Result) bool {
	for key, value := range selector.Get("matchLabels").Map() {
		if labels[key].Str != value.Str {
			return false
		}
	}
	return !slices.ContainsFunc(selector.Get("matchExpressions").Array(), func(rule gjson.Result) bool {
		return rule.Get("operator").Str != "In" ||
			!slices.Contains(texts(rule.Get("values")), labels[rule.Get("key").Str].Str)
	})
}

// makeSecrets runs the guide's command.
func makeSecrets(t *testing.T, dir string) gjson.Result {
	t.Helper()
	return gjson.Parse(succeed(t, command(t, nil, "stepmesh", "secrets", dir)))
}
