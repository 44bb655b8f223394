package testenv

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/redis/go-redis/v9"
)

// RedisServer is one Redis or Valkey process. A restart keeps its address and its data.
type RedisServer struct {
	*Process
	Address string
	// URL has no credentials.
	URL     string
	program string
}

// StartRedis runs Redis with an append-only file that is synced every second. Args such as
// "--maxmemory", "8mb" override that.
func StartRedis(dir string, args ...string) (*RedisServer, error) {
	return startRedis("redis-server", dir, nil, args)
}

// StartValkey is StartRedis for Valkey.
func StartValkey(dir string, args ...string) (*RedisServer, error) {
	return startRedis("valkey-server", dir, nil, args)
}

// StartRedisTLS is StartRedis for a server that speaks only TLS and demands a client certificate.
func StartRedisTLS(dir string, certs *Certificates, args ...string) (*RedisServer, error) {
	return startRedis("redis-server", dir, certs, args)
}

func startRedis(program, dir string, certs *Certificates, extra []string) (*RedisServer, error) {
	address, home, err := allot(dir, program)
	if err != nil {
		return nil, err
	}
	args := []string{
		"--bind", loopback, "--dir", home, "--save", "", "--appendonly", "yes", "--appendfsync", "everysec",
		"--repl-diskless-sync-delay", "0",
	}
	scheme := "redis://"
	if certs == nil {
		args = append(args, "--port", portOf(address))
	} else {
		scheme = "rediss://"
		args = append(args, "--port", "0", "--tls-port", portOf(address),
			"--tls-ca-cert-file", certs.CAFile,
			"--tls-cert-file", certs.ServerCertFile, "--tls-key-file", certs.ServerKeyFile)
	}
	process, err := Start(Command{
		Path: program, Args: append(args, extra...),
		LogFile: filepath.Join(home, "log"), ReadyText: "Ready to accept connections",
	})
	if err != nil {
		return nil, err
	}
	return &RedisServer{Process: process, Address: address, URL: scheme + address, program: program}, nil
}

// Patient makes a Redis URL wait a minute for each reply. The largest commit takes under a second,
// but can outlast the default on a machine that other tests keep busy.
func Patient(url string) string {
	if strings.Contains(url, "?") {
		return url + "&read_timeout=1m"
	}
	return url + "?read_timeout=1m"
}

// allot gives a server an address and a directory of its own under dir.
func allot(dir, name string) (address, home string, err error) {
	address, err = FreeAddress()
	if err != nil {
		return "", "", err
	}
	home, err = filepath.Abs(filepath.Join(dir, name+"-"+portOf(address)))
	if err != nil {
		return "", "", err
	}
	return address, home, os.MkdirAll(home, 0o700)
}

// Do runs one command on a new connection, without TLS or a password.
func (r *RedisServer) Do(ctx context.Context, words ...any) *redis.Cmd {
	client := redis.NewClient(&redis.Options{
		Addr:                  r.Address,
		Protocol:              2,
		DisableIdentity:       true,
		MaxRetries:            -1, // none
		DialerRetries:         1,
		ContextTimeoutEnabled: true,
	})
	defer client.Close()
	return client.Do(ctx, words...)
}

// AwaitReply repeats a command until its reply contains want.
func (r *RedisServer) AwaitReply(want string, words ...any) error {
	return Await(func(ctx context.Context) error {
		reply, err := r.Do(ctx, words...).Result()
		if err == nil && !strings.Contains(fmt.Sprint(reply), want) {
			err = fmt.Errorf("%v on %s lacks %q: %v", words, r.Address, want, reply)
		}
		return err
	})
}

// StartReplica runs a replica of the server, and waits until it acknowledges writes.
func (r *RedisServer) StartReplica(dir string, args ...string) (*RedisServer, error) {
	args = append([]string{"--replicaof", loopback, portOf(r.Address)}, args...)
	replica, err := startRedis(r.program, dir, nil, args)
	if err != nil {
		return nil, err
	}
	err = replica.AwaitReply("master_link_status:up", "INFO", "replication")
	if err == nil {
		err = r.AwaitReply("port="+portOf(replica.Address)+",state=online", "INFO", "replication")
	}
	if err != nil {
		replica.Kill()
		return nil, err
	}
	return replica, nil
}
