package postgreskv

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	connectTimeout = 5 * time.Second
	// A batch holds its connection while it waits for the disk, so the CPU count is no guide.
	poolSize = 16
)

var errMalformedURL = errors.New(
	"the URL is malformed, or has a bad option; percent-encode special characters in a password")

// parseURL gives no error that could quote a part of a password.
func parseURL(url string) (*pgxpool.Config, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("the URL must start with postgres:// or postgresql://")
	}
	// With a bare slash or the like in a password, its parts would be taken for a host and a database, and logged.
	beforeQuery, query, _ := strings.Cut(rest, "?")
	_, database, _ := strings.Cut(beforeQuery, "/")
	firstOption, _, _ := strings.Cut(query, "=")
	if strings.Contains(database+firstOption, "@") || strings.Contains(rest, "#") {
		return nil, errMalformedURL
	}
	config, err := pgxpool.ParseConfig(url)
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("a file that the URL names: %w", unreadable)
	}
	if err != nil {
		return nil, errMalformedURL
	}

	if !strings.Contains(query, "pool_max_conns=") {
		config.MaxConns = poolSize
	}
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "stepmesh")
	// A standby's reads may be stale. Of several hosts, this picks the primary.
	conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	// Statements go through pgconn, unprepared, so pgx's caches would stay empty.
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn.StatementCacheCapacity = 0
	conn.DescriptionCacheCapacity = 0
	return config, nil
}
