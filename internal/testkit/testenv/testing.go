package testenv

import (
	"context"
	"path/filepath"
	"testing"
)

// Run is Start for a test. LogFile may be left empty.
func Run(tb testing.TB, command Command) *Process {
	tb.Helper()
	return manage(tb, func(dir string) (*Process, error) {
		if command.LogFile == "" {
			command.LogFile = filepath.Join(dir, filepath.Base(command.Path)+".log")
		}
		return Start(command)
	})
}

// Redis is StartRedis for a test.
func Redis(tb testing.TB, args ...string) *RedisServer {
	tb.Helper()
	return manage(tb, func(dir string) (*RedisServer, error) { return StartRedis(dir, args...) })
}

// Valkey is StartValkey for a test.
func Valkey(tb testing.TB, args ...string) *RedisServer {
	tb.Helper()
	return manage(tb, func(dir string) (*RedisServer, error) { return StartValkey(dir, args...) })
}

// RedisTLS is StartRedisTLS for a test.
func RedisTLS(tb testing.TB, certs *Certificates, args ...string) *RedisServer {
	tb.Helper()
	return manage(tb, func(dir string) (*RedisServer, error) { return StartRedisTLS(dir, certs, args...) })
}

// RedisReplica is StartReplica for a test.
func RedisReplica(tb testing.TB, primary *RedisServer, args ...string) *RedisServer {
	tb.Helper()
	return manage(tb, func(dir string) (*RedisServer, error) { return primary.StartReplica(dir, args...) })
}

// RedisCluster is StartRedisCluster for a test.
func RedisCluster(tb testing.TB, args ...string) *RedisClusterServers {
	tb.Helper()
	return manage(tb, func(dir string) (*RedisClusterServers, error) { return StartRedisCluster(dir, args...) })
}

// RedisSentinel is StartRedisSentinel for a test.
func RedisSentinel(tb testing.TB, args ...string) *RedisSentinelServers {
	tb.Helper()
	return manage(tb, func(dir string) (*RedisSentinelServers, error) { return StartRedisSentinel(dir, args...) })
}

// Postgres is StartPostgres for a test.
func Postgres(tb testing.TB, settings ...string) *PostgresServer {
	tb.Helper()
	server, err := StartPostgres(settings...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("the end of PostgreSQL's log:\n%s", server.LogTail())
		}
		server.Close()
	})
	return server
}

// PgBouncer is StartPgBouncer for a test.
func PgBouncer(tb testing.TB, server *PostgresServer) *PgBouncerServer {
	tb.Helper()
	return manage(tb, func(string) (*PgBouncerServer, error) { return server.StartPgBouncer() })
}

// NATS is StartNATS for a test.
func NATS(tb testing.TB, args ...string) *NATSServer {
	tb.Helper()
	return manage(tb, func(dir string) (*NATSServer, error) { return StartNATS(dir, args...) })
}

// NATSCluster is StartNATSCluster for a test.
func NATSCluster(tb testing.TB) *NATSClusterServers {
	tb.Helper()
	return manage(tb, StartNATSCluster)
}

// TLS is WriteCertificates for a test.
func TLS(tb testing.TB) *Certificates {
	tb.Helper()
	certs, err := WriteCertificates(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	return certs
}

// Address is FreeAddress for a test.
func Address(tb testing.TB) string {
	tb.Helper()
	address, err := FreeAddress()
	if err != nil {
		tb.Fatal(err)
	}
	return address
}

// Eventually is Await for a test.
func Eventually(tb testing.TB, ready func(ctx context.Context) error) {
	tb.Helper()
	if err := Await(ready); err != nil {
		tb.Fatal(err)
	}
}

// manage kills what it starts when the test ends, and shows a lone process's log if the test failed.
func manage[S interface{ Kill() }](tb testing.TB, start func(dir string) (S, error)) S {
	tb.Helper()
	server, err := start(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		server.Kill()
		if logged, ok := any(server).(interface{ LogTail() string }); ok && tb.Failed() {
			tb.Logf("the end of a child process's log:\n%s", logged.LogTail())
		}
	})
	return server
}
