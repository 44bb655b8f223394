package mesh

import (
	"os"
	"path/filepath"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

func (m *Mesh) startDatabase() (err error) {
	if m.config.Postgres {
		m.postgres, err = testenv.StartPostgres()
		if err != nil {
			return err
		}
		m.Database = Member{m.postgres.Process, "postgres"}
		m.storeFlags = []string{"--postgres", m.postgres.URL}
		return nil
	}
	// This way Redis hands each write to the kernel before it answers, so SIGKILL loses nothing.
	// With "everysec" it holds writes back while a sync is slow.
	m.Redis, err = testenv.StartRedis(m.config.Dir, "--appendfsync", "no")
	if err != nil {
		return err
	}
	m.Database = Member{m.Redis.Process, "redis"}
	m.storeFlags = []string{"--redis", m.Redis.URL}
	return nil
}

// closePostgres keeps the server's log with the others.
func (m *Mesh) closePostgres() {
	if log, err := os.ReadFile(m.postgres.LogFile()); err == nil {
		_ = os.WriteFile(filepath.Join(m.config.Dir, "postgres.log"), log, 0o600)
	}
	m.postgres.Close()
}
