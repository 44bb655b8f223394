package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// PostgresServer is one PostgreSQL server. Kill is a crash of all its processes. A restart keeps its address and its
// data.
type PostgresServer struct {
	*Process
	Address string
	// URL is that of the superuser, who needs no password. All other users do.
	URL string

	home    string
	account account
}

const postgresAccess = `host all postgres 127.0.0.1/32 trust
host all all 127.0.0.1/32 scram-sha-256
`

// StartPostgres runs a new server with PostgreSQL's default durability. Settings look like "fsync=off".
// The server may run as another user, so it has a temporary directory of its own, which Close removes.
func StartPostgres(settings ...string) (*PostgresServer, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	server := &PostgresServer{Address: address, URL: postgresURL(address)}
	if err := server.initialize(); err != nil {
		return nil, err
	}
	// Shared memory of the usual kind would outlive a server that is killed.
	args := []string{
		"-D", server.dataDir(), "-h", loopback, "-p", portOf(address), "-k", "",
		"-c", "dynamic_shared_memory_type=mmap",
	}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	server.Process, err = Start(Command{
		Path: "postgres", Args: args, account: server.account, forks: true,
		LogFile: filepath.Join(server.home, "log"), ReadyText: "ready to accept connections",
	})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(server.home))
	}
	return server, nil
}

func postgresURL(address string) string {
	return "postgres://postgres@" + address + "/postgres?sslmode=disable"
}

func (s *PostgresServer) dataDir() string { return filepath.Join(s.home, "data") }

// initialize makes the server's files, under the first account that can.
func (s *PostgresServer) initialize() error {
	initdb, err := Binary("initdb")
	if err != nil {
		return err
	}
	var failures error
	for _, s.account = range unprivilegedAccounts() {
		s.home, err = os.MkdirTemp("", "stepmesh-postgres-")
		if err != nil {
			return err
		}
		err = s.runInitdb(initdb)
		if err == nil {
			return nil
		}
		failures = errors.Join(failures, err, os.RemoveAll(s.home))
	}
	return failures
}

func (s *PostgresServer) runInitdb(path string) error {
	if err := s.account.own(s.home); err != nil {
		return err
	}
	cmd := exec.Command(path,
		"--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", s.dataDir())
	cmd.Dir = s.home
	cmd.SysProcAttr = childAttributes(s.account)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return os.WriteFile(filepath.Join(s.dataDir(), "pg_hba.conf"), []byte(postgresAccess), 0o600)
}

// Close stops the server and removes its files.
func (s *PostgresServer) Close() {
	_ = s.Signal(syscall.SIGQUIT) // It fails only if the process has ended.
	select {
	case <-s.Exited():
	case <-time.After(startTimeout):
		s.Kill()
	}
	_ = os.RemoveAll(s.home)
}

// Query runs statements as the superuser, on a new connection. It returns the first value of the last row, if any.
func (s *PostgresServer) Query(ctx context.Context, sql string) (string, error) {
	conn, err := pgconn.Connect(ctx, s.URL)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, sql).ReadAll()
	value := ""
	for _, result := range results {
		for _, row := range result.Rows {
			value = string(row[0])
		}
	}
	return value, err
}
