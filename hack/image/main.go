// Image packs static Linux programs into a container image, as the Dockerfile does, without a
// container engine or a base image. The first program is the entry point.
package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

type job struct {
	tag, output, licence string
	push                 bool
	programs             []string
}

func main() {
	var j job
	flag.StringVar(&j.tag, "tag", "stepmesh:dev", "the image's name")
	flag.StringVar(&j.output, "output", "image.tar", "where to write an archive for `docker load`")
	flag.StringVar(&j.licence, "licence", "LICENSE", "the licence file")
	flag.BoolVar(&j.push, "push", false, "also push the image, with Docker's credentials")
	flag.Parse()
	j.programs = flag.Args()
	digest, err := j.run()
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Printf("%s@%s is in %s\n", j.tag, digest, j.output)
}

func (j job) run() (digest v1.Hash, err error) {
	tag, err := name.NewTag(j.tag)
	if err != nil {
		return digest, err
	}
	image, err := j.assemble()
	if err == nil {
		err = tarball.WriteToFile(j.output, tag, image)
	}
	if err == nil && j.push {
		err = remote.Write(tag, image, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	if err != nil {
		return digest, err
	}
	return image.Digest()
}

// assemble records no time, so the same programs give the same digest.
func (j job) assemble() (v1.Image, error) {
	if len(j.programs) == 0 {
		return nil, errors.New("name the programs to pack")
	}
	licence, err := os.ReadFile(j.licence)
	if err != nil {
		return nil, err
	}
	var files layer
	for _, dir := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/", "usr/", "usr/local/", "usr/local/bin/"} {
		files.add(dir, 0o755, nil)
	}
	files.add("tmp/", 0o1777, nil)
	files.add("LICENSE", 0o644, licence)
	files.add("etc/ssl/certs/ca-certificates.crt", 0o644, publicAuthorities())
	config := &v1.ConfigFile{OS: "linux", RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
		User: "65532:65532", Env: []string{"PATH=/usr/local/bin"}, Entrypoint: []string{filepath.Base(j.programs[0])},
	}}
	for _, path := range j.programs {
		program, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		config.Architecture, err = architecture(program)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		files.add("usr/local/bin/"+filepath.Base(path), 0o755, program)
	}
	packed, err := files.pack()
	if err != nil {
		return nil, err
	}
	bare, err := mutate.ConfigFile(empty.Image, config)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(bare, packed)
}

// architecture also refuses a program that could not start in an image without libraries.
func architecture(program []byte) (string, error) {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return "", fmt.Errorf("not a Linux program: %w", err)
	}
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return "", errors.New("it needs shared libraries; build it with CGO_ENABLED=0")
	}
	if known := (map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"})[file.Machine]; known != "" {
		return known, nil
	}
	return "", fmt.Errorf("it is for %v, not amd64 or arm64", file.Machine)
}

// publicAuthorities leaves out those with a constraint, which a PEM file cannot express.
func publicAuthorities() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

type entry struct {
	header  tar.Header
	content []byte
}

type layer []entry

// add takes a path that ends in a slash for a folder.
func (l *layer) add(path string, mode int64, content []byte) {
	*l = append(*l, entry{tar.Header{Name: path, Mode: mode, Size: int64(len(content))}, content})
}

func (l layer) pack() (v1.Layer, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, file := range l {
		if err := w.WriteHeader(&file.header); err != nil {
			return nil, err
		}
		if _, err := w.Write(file.content); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
}
