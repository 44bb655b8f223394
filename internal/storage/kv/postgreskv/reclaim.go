package postgreskv

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	reclaimEvery   = time.Second
	reclaimTimeout = time.Minute
)

// reclaim deletes the entries of dropped tables, in short transactions, until the store is closed.
func (s *Store) reclaim() {
	for rpc.Sleep(s.lifetime, reclaimEvery) {
		for more := s.isSetUp.Load(); more; {
			more = s.reclaimSome()
		}
	}
}

// reclaimSome reports whether to go on at once. Inspect shows work that piles up.
func (s *Store) reclaimSome() (more bool) {
	ctx, cancel := context.WithTimeout(s.lifetime, reclaimTimeout)
	defer cancel()
	err := s.use(ctx, func(ctx context.Context, conn *pgconn.PgConn) error {
		rows, err := inTransaction(ctx, conn, "SELECT 1 WHERE stepmesh.reclaim_v1()")
		more = len(rows) > 0
		return err
	})
	if err != nil {
		slog.DebugContext(ctx, "cannot delete dropped tables from PostgreSQL", "error", s.describe(err))
	}
	return more
}
