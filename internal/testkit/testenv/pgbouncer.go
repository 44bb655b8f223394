package testenv

import (
	"fmt"
	"os"
	"path/filepath"
)

// PgBouncerServer is a pooler in transaction mode.
type PgBouncerServer struct {
	*Process
	URL string
}

// Its few connections are used in turn, so a client that counts on its session is soon found out.
const pgBouncerSettings = `[databases]
postgres = host=%[1]s port=%[2]s user=postgres
[pgbouncer]
listen_addr = %[1]s
listen_port = %[3]s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
`

// StartPgBouncer runs a pooler in front of the server. Kill it before the server is closed.
func (s *PostgresServer) StartPgBouncer() (*PgBouncerServer, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	name := filepath.Join(s.home, "pgbouncer-"+portOf(address))
	settings := fmt.Appendf(nil, pgBouncerSettings, loopback, portOf(s.Address), portOf(address))
	if err := os.WriteFile(name+".ini", settings, 0o600); err != nil {
		return nil, err
	}
	if err := s.account.own(name + ".ini"); err != nil {
		return nil, err
	}
	command := Command{
		Path: "pgbouncer", Args: []string{name + ".ini"}, account: s.account,
		LogFile: name + ".log", ReadyText: "process up",
	}
	if s.account == nobody {
		// It may be in a checkout that only root can reach, so it starts as root and changes its own user.
		command.account = sameUser
		command.Args = append(command.Args, "--user=nobody")
	}
	process, err := Start(command)
	if err != nil {
		return nil, err
	}
	return &PgBouncerServer{Process: process, URL: postgresURL(address)}, nil
}
