package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newJob(t *testing.T, buildFlags ...string) job {
	dir := t.TempDir()
	source := filepath.Join(dir, "main.go")
	program := filepath.Join(dir, "stepmesh")
	if err := os.WriteFile(source, []byte("package main\nfunc main() {}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", slices.Concat([]string{"build", "-o", program}, buildFlags, []string{source})...)
	build.Env = append(os.Environ(), "GOOS=linux", "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return job{
		tag:      "stepmesh:dev",
		output:   filepath.Join(dir, "image.tar"),
		licence:  "../../LICENSE",
		programs: []string{program},
	}
}

func TestWhatTheImageHolds(t *testing.T) {
	j := newJob(t)
	must(j.run())
	image := must(tarball.ImageFromPath(j.output, nil))
	if err := validate.Image(image); err != nil {
		t.Fatal(err)
	}
	modes := map[string]string{}
	contents := map[string][]byte{}
	files := tar.NewReader(mutate.Extract(image))
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if must(header, err).Uid != 0 {
			t.Errorf("%s is not root's", header.Name)
		}
		if mode := header.FileInfo().Mode().String(); mode != "drwxr-xr-x" {
			modes[header.Name] = mode
			contents[header.Name] = must(io.ReadAll(files))
		}
	}
	const program, roots = "usr/local/bin/stepmesh", "etc/ssl/certs/ca-certificates.crt"
	want := map[string]string{program: "-rwxr-xr-x", roots: "-rw-r--r--", "LICENSE": "-rw-r--r--", "tmp": "dtrwxrwxrwx"}
	if !maps.Equal(modes, want) {
		t.Errorf("holds %v, want %v", modes, want)
	}
	if !bytes.Equal(contents[program], must(os.ReadFile(j.programs[0]))) ||
		bytes.Count(contents[roots], []byte("BEGIN CERTIFICATE")) < 50 {
		t.Error("the program or the authorities are not whole")
	}
	config := must(image.ConfigFile()).Config
	dockerfile := string(must(os.ReadFile("../../Dockerfile")))
	for _, line := range []string{
		"USER " + config.User,
		"ENV " + config.Env[0],
		`ENTRYPOINT ["` + config.Entrypoint[0] + `"]`,
		"USER 65532:65532",
	} {
		if !strings.Contains(dockerfile, "\n"+line+"\n") {
			t.Errorf("the Dockerfile lacks %s", line)
		}
	}
}

func TestPushesTheSameImageEachTime(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	j := newJob(t)
	first := must(j.run())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	j.tag = server.Listener.Addr().String() + "/stepmesh:1"
	j.push = true
	must(j.run())
	if pushed := must(remote.Head(must(name.NewTag(j.tag)))).Digest; pushed != first {
		t.Errorf("the registry has %v, want %v", pushed, first)
	}
}

func TestRefusesWhatCouldNotStart(t *testing.T) {
	j := newJob(t, "-buildmode=pie")
	for want, program := range map[string]string{
		"needs shared libraries": j.programs[0],
		"not a Linux program":    j.licence,
	} {
		j.programs = []string{program}
		if _, err := j.run(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
