package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// errMissing marks a peer that cannot run here.
var errMissing = errors.New("missing")

// postgresSettings give a server that, like Redis here, may lose its last second.
var postgresSettings = []string{
	"synchronous_commit=off", "wal_writer_delay=330ms", "shared_buffers=1GB", "max_wal_size=4GB",
}

// withPostgres keeps a new server up while use runs. Further settings override the usual ones.
func withPostgres(use func(*testenv.PostgresServer) error, settings ...string) error {
	if *durable {
		settings = append(settings, "synchronous_commit=on")
	}
	server, err := testenv.StartPostgres(slices.Concat(postgresSettings, settings)...)
	if err != nil {
		return err
	}
	defer server.Close()
	return use(server)
}

// onPostgres measures something on a new server.
func onPostgres(measure func(url string) (float64, error)) (float64, error) {
	var sample float64
	err := withPostgres(func(server *testenv.PostgresServer) (err error) {
		sample, err = measure(server.URL)
		return err
	})
	return sample, err
}

// meshOnPostgres measures a new mesh that stores in a new server.
func meshOnPostgres(measure meshMeasurement) measurement {
	return func(ctx context.Context) (float64, error) {
		return onPostgres(func(url string) (float64, error) {
			m, err := startMesh(url, nil)
			defer m.stop()
			if err != nil {
				return 0, err
			}
			return measure(ctx, m)
		})
	}
}

// output runs a program to its end. Its error has the last line that the program complained with.
func output(ctx context.Context, words ...string) (string, error) {
	text, err := exec.CommandContext(ctx, words[0], words[1:]...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		complaint := strings.TrimSpace(string(exit.Stderr))
		err = fmt.Errorf("%s: %s", filepath.Base(words[0]), complaint[strings.LastIndex(complaint, "\n")+1:])
	}
	return strings.TrimSpace(string(text)), err
}
