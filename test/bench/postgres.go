package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// errMissing marks a peer that cannot run here.
var errMissing = errors.New("missing")

// asPostgresUser drops root, which Postgres refuses.
func asPostgresUser(words ...string) []string {
	if os.Geteuid() != 0 {
		return words
	}
	return append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=KILL"}, words...)
}

func postgresBin() (string, error) {
	if path, err := testenv.Binary("initdb"); err == nil {
		return filepath.Dir(path), nil
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	return "", fmt.Errorf("%w: install PostgreSQL, and put its initdb on PATH", errMissing)
}

// onPostgres measures something on a new server that, like Redis here, may lose its last second.
func onPostgres(ctx context.Context, measure func(url string) (float64, error)) (float64, error) {
	var sample float64
	err := withPostgres(ctx, func(url string, _ *testenv.Process) (err error) {
		sample, err = measure(url)
		return err
	})
	return sample, err
}

// withPostgres keeps such a server up while use runs.
func withPostgres(ctx context.Context, use func(url string, server *testenv.Process) error) error {
	bin, err := postgresBin()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "stepmesh-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if os.Geteuid() == 0 {
		if err := os.Chown(dir, 65534, 65534); err != nil {
			return err
		}
	}
	data := filepath.Join(dir, "data")
	initdb := asPostgresUser(filepath.Join(bin, "initdb"),
		"--no-sync", "--auth=trust", "--username=bench", "--encoding=UTF8", "--locale=C", data)
	if _, err := output(ctx, initdb...); err != nil {
		return err
	}
	address, err := testenv.FreeAddress()
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(address) // it is well formed
	words := asPostgresUser(filepath.Join(bin, "postgres"), "-D", data, "-h", host, "-p", port, "-k", dir,
		"--synchronous_commit=off", "--wal_writer_delay=330ms", "--shared_buffers=1GB", "--max_wal_size=4GB")
	server, err := testenv.Start(testenv.Command{
		Path:      words[0],
		Args:      words[1:],
		LogFile:   filepath.Join(dir, "log"),
		ReadyText: "ready to accept connections",
	})
	if err != nil {
		return err
	}
	defer func() {
		_ = server.Signal(syscall.SIGQUIT)
		<-server.Exited()
	}()
	return use("postgres://bench@"+address+"/postgres?sslmode=disable", server)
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
