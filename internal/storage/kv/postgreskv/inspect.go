package postgreskv

import (
	"context"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	levelOK      = pb.CheckLevel_CHECK_LEVEL_OK
	levelWarning = pb.CheckLevel_CHECK_LEVEL_WARNING
	levelFailed  = pb.CheckLevel_CHECK_LEVEL_FAILED
)

// Any user may see the snapshots of other sessions. A million transactions is a few minutes of a busy mesh, and
// about a day of an idle one.
const inspectSQL = `SELECT
	current_setting('server_version') AS version,
	current_setting('transaction_read_only') AS read_only,
	current_setting('fsync') AS fsync,
	current_setting('synchronous_commit') AS synchronous_commit,
	current_setting('full_page_writes') AS full_page_writes,
	current_setting('synchronous_standby_names') AS standbys,
	current_setting('autovacuum')::boolean AND current_setting('track_counts')::boolean AS autovacuum,
	EXISTS (
		SELECT FROM pg_stat_activity WHERE datname = current_database() AND age(backend_xmin) > 1000000
		UNION ALL SELECT FROM pg_replication_slots WHERE age(xmin) > 1000000
	) AS held_back,
	pg_total_relation_size('stepmesh.entries') + pg_total_relation_size('stepmesh.tables') AS bytes,
	(SELECT count(*) FROM stepmesh.dropped WHERE table_id <> 0) AS dropped`

// Ping returns nil if a primary answers, and has the tables or lets them be created.
func (s *Store) Ping(ctx context.Context) error {
	err := s.use(ctx, func(ctx context.Context, conn *pgconn.PgConn) error { return conn.Ping(ctx) })
	if err != nil {
		return fault.New(fault.Unavailable, "PostgreSQL: %s", s.describe(err))
	}
	return nil
}

// Inspect checks the server, with the settings that the store's own sessions have.
func (s *Store) Inspect(ctx context.Context) []*pb.Check {
	var found map[string]string
	err := s.use(ctx, func(ctx context.Context, conn *pgconn.PgConn) (err error) {
		found, err = queryText(ctx, conn, inspectSQL)
		return err
	})
	if err != nil {
		return []*pb.Check{check("postgres", levelFailed, "cannot use PostgreSQL: %s", s.describe(err))}
	}
	return []*pb.Check{
		checkWritable(found),
		check("postgres version", levelOK, "PostgreSQL %s", found["version"]),
		checkDurability(found),
		checkVacuum(found),
		checkSpace(found),
	}
}

// checkSpace has no limit to report, since PostgreSQL does not tell how large its disk is.
func checkSpace(found map[string]string) *pb.Check {
	used, _ := strconv.ParseUint(found["bytes"], 10, 64) // it is a bigint
	space := check("postgres space", levelOK, "the tables take %s, and %s dropped ones are still to be deleted",
		humanize.IBytes(used), found["dropped"])
	space.Space = &pb.Space{UsedBytes: used}
	return space
}

func checkWritable(found map[string]string) *pb.Check {
	if found["read_only"] == "on" {
		return check("postgres", levelFailed,
			"the database is read-only; see whether its disk is full, and turn off default_transaction_read_only")
	}
	return check("postgres", levelOK, "reachable")
}

func checkDurability(found map[string]string) *pb.Check {
	const name = "postgres durability"
	switch level := found["synchronous_commit"]; {
	case found["fsync"] == "off":
		return check(name, levelWarning, "fsync is off, so a power cut may corrupt the database; turn it on")
	case level == "off":
		return check(name, levelWarning, "synchronous_commit is off, so a crash loses the latest commits; turn it on")
	case found["full_page_writes"] == "off":
		return check(name, levelWarning,
			"full_page_writes is off, so a power cut may corrupt the database; turn it on, unless pages cannot be torn")
	case found["standbys"] != "" && level != "local":
		return check(name, levelOK, "fsync is on and synchronous_commit is %s, with the standbys %s",
			level, found["standbys"])
	default:
		return check(name, levelOK, "fsync is on and synchronous_commit is %s", level)
	}
}

func checkVacuum(found map[string]string) *pb.Check {
	const name = "postgres vacuum"
	switch {
	case found["autovacuum"] != sqlTrue:
		return check(name, levelWarning,
			"the space of deleted records is not used again; turn on autovacuum and track_counts")
	case found["held_back"] == sqlTrue:
		return check(name, levelWarning, "an old transaction or replication slot keeps deleted records from being "+
			"removed, so the tables grow and commits slow down; find it in pg_stat_activity or pg_replication_slots")
	default:
		return check(name, levelOK, "autovacuum is on")
	}
}

func check(name string, level pb.CheckLevel, format string, args ...any) *pb.Check {
	return &pb.Check{Name: name, Level: level, Detail: fault.Text(fmt.Sprintf(format, args...))}
}
