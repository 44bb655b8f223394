//go:build linux

package main

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
)

// buildImages writes an archive of each image into the folder archives, and the command line into dir/bin.
// Only Stepmesh's own image is the one that a user would run. The others stand in for a registry's.
func buildImages(ctx context.Context, dir, archives string) {
	check(os.MkdirAll(archives, 0o755))
	check(os.MkdirAll(dir+"/bin", 0o755))
	build(ctx, "make", "image", "IMAGE=stepmesh:dev", "ARGS=")
	build(ctx, "cp", "bin/image.tar", archives+"/stepmesh.tar")
	build(ctx, "cp", "bin/image/stepmesh", dir+"/bin/")

	pack(archives+"/pause.tar", "pause:dev", tools+"/pause", "sleep", "inf")
	pack(archives+"/redis.tar", imageIn("k8s/base/redis.yaml"), tools+"/redis")

	build(ctx, "go", "build", "-trimpath", "-ldflags=-s", "-o", dir+"/nats/usr/local/bin/nats-server",
		"github.com/nats-io/nats-server/v2")
	pack(archives+"/nats.tar", imageIn("k8s/base/nats.yaml"), dir+"/nats")

	for _, release := range []string{firstRelease, nextRelease} {
		files := dir + "/worker-" + release
		build(ctx, "go", "build", "-trimpath", "-ldflags=-s -X main.release="+release, "-o", files+"/worker",
			"./test/cluster/worker")
		pack(archives+"/worker-"+release+".tar", goWorker+":"+release, files)
	}

	python := dir + "/python"
	build(ctx, "cp", "-a", tools+"/python", python)
	build(ctx, "cp", "-r", "sdk/python/src/stepmesh", python+"/usr/lib/python3/dist-packages/")
	build(ctx, python+"/usr/bin/python3", "-m", "compileall", "-q", "-f", "--invalidation-mode=unchecked-hash",
		python+"/usr/lib/python3/dist-packages/stepmesh")
	write(python+"/app/worker.py", read("test/cluster/testdata/worker.py"))
	pack(archives+"/python.tar", imageIn("k8s/workers/python/worker.yaml"), python)
}

var imageLine = regexp.MustCompile(`(?m)^ +image: (\S+)`)

func imageIn(manifest string) string {
	match := imageLine.FindStringSubmatch(read(manifest))
	expect(match != nil, "%s names no image", manifest)
	return match[1]
}

// pack writes an image of one layer as `docker save` would. It is not compressed, to spare the node's processor.
func pack(archive, tag, files string, entrypoint ...string) {
	parts := must(os.MkdirTemp("", "stepmesh-image-"))
	defer os.RemoveAll(parts)
	digest := writeTar(parts+"/layer.tar", files)
	write(parts+"/config.json", toJSON(object{
		"architecture": "amd64",
		"os":           "linux",
		"rootfs":       object{"type": "layers", "diff_ids": []string{digest}},
		"config": object{
			"Entrypoint": entrypoint,
			"WorkingDir": "/app",
			"Env":        []string{"PATH=/usr/local/bin:/usr/bin:/bin", "LD_LIBRARY_PATH=/usr/local/lib"},
		},
	}))
	write(parts+"/manifest.json", toJSON([]object{
		{"Config": "config.json", "RepoTags": []string{tag}, "Layers": []string{"layer.tar"}},
	}))
	writeTar(archive, parts)
}

func writeTar(path, files string) (digest string) {
	file := must(os.Create(path))
	defer file.Close()
	hash := sha256.New()
	archive := tar.NewWriter(io.MultiWriter(file, hash))
	check(archive.AddFS(os.DirFS(files)))
	check(archive.Close())
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

type object = map[string]any

func toJSON(value any) string {
	return string(must(json.Marshal(value)))
}
