package postgreskv

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// formatVersion is what tables.sql writes.
const formatVersion = "1"

var (
	//go:embed tables.sql
	tablesSQL string
	//go:embed commit.sql
	commitSQL string
	//go:embed read.sql
	readSQL string
	//go:embed count.sql
	countSQL string
	//go:embed reclaim.sql
	reclaimSQL string
)

const (
	// A replica that freezes while it has the lock loses its session. The lock is one that no table has.
	lockSetupSQL = beginSQL + `;
		SET LOCAL idle_in_transaction_session_timeout = '10s';
		SELECT pg_advisory_xact_lock(1398031696, -1)`

	findSQL = `SELECT
		EXISTS (SELECT FROM pg_namespace WHERE nspname = 'stepmesh') AS schema,
		EXISTS (SELECT FROM pg_tables WHERE schemaname = 'stepmesh' AND tablename = 'format') AS tables,
		current_setting('server_version_num')::integer >= 140000 AS supported,
		current_setting('server_version') AS version`

	sqlTrue = "t"
)

// ensureSetUp creates the tables unless they exist, and checks their format. Replicas that do so at once take turns.
// After an error, the connection may be in a transaction.
func (s *Store) ensureSetUp(ctx context.Context, conn *pgconn.PgConn) error {
	if s.isSetUp.Load() {
		return nil
	}
	found, err := queryText(ctx, conn, lockSetupSQL+";"+findSQL)
	if err != nil {
		return err
	}
	if found["supported"] != sqlTrue {
		return fmt.Errorf("version %s is too old; use 14 or later", found["version"])
	}
	if found["tables"] != sqlTrue {
		if err := create(ctx, conn, found["schema"] == sqlTrue); err != nil {
			return fmt.Errorf("cannot create the schema stepmesh and its tables: %w", err)
		}
	}
	format, err := queryText(ctx, conn, "COMMIT; SELECT version FROM stepmesh.format")
	if err != nil {
		return err
	}
	if format["version"] != formatVersion {
		return fmt.Errorf("the tables have format %q, and this Stepmesh reads format %s; use a later release",
			format["version"], formatVersion)
	}
	s.isSetUp.Store(true)
	return nil
}

func create(ctx context.Context, conn *pgconn.PgConn, hasSchema bool) error {
	var script []string
	// Even IF NOT EXISTS needs a right that a user who was given the schema may lack.
	if !hasSchema {
		script = append(script, "CREATE SCHEMA stepmesh;")
	}
	script = append(script, tablesSQL, commitSQL, countSQL, reclaimSQL,
		strings.ReplaceAll(readSQL, "DIRECTION", "asc"), strings.ReplaceAll(readSQL, "DIRECTION", "desc"))
	return conn.Exec(ctx, strings.Join(script, "\n")).Close()
}
