package postgreskv

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// abandonedLife is how long a transaction may go on after its caller has given up. One that outlasts the caller's
// patience, as the deletion of a huge range may, would never succeed if each try were cancelled.
const abandonedLife = 20 * time.Second

// commit returns as soon as ctx ends.
func (s *Store) commit(ctx context.Context, ops []*pb.Operation) []*pb.Outcome {
	done := make(chan []*pb.Outcome, 1)
	go func() {
		done <- s.together(ops, func(ops []*pb.Operation) ([]*pb.Outcome, error) { return s.transact(ctx, ops) })
	}()
	select {
	case outcomes := <-done:
		return outcomes
	case <-ctx.Done():
		return s.failAll(len(ops), ctx.Err())
	}
}

// transact applies commits in one transaction. The end of ctx stops it at once only if it has not been sent.
func (s *Store) transact(ctx context.Context, ops []*pb.Operation) ([]*pb.Outcome, error) {
	p := newPlan(ops)
	var refused [][][]byte
	err := s.use(ctx, func(_ context.Context, conn *pgconn.PgConn) (err error) {
		lasting, cancel := context.WithCancel(s.lifetime)
		defer cancel()
		stop := context.AfterFunc(ctx, func() { time.AfterFunc(abandonedLife, cancel) })
		defer stop()
		refused, err = inTransaction(lasting, conn, "SELECT unnest(stepmesh.commit_v1($1, $2, $3, $4, $5, $6, $7))",
			p.locks(), p.names, p.kinds, p.targets, p.keys, p.texts, p.others)
		return err
	})
	if err != nil {
		return nil, err
	}
	outcomes := make([]*pb.Outcome, len(ops))
	for i := range outcomes {
		outcomes[i] = &pb.Outcome{}
	}
	for _, row := range refused {
		step := int32(binary.BigEndian.Uint32(row[0]))
		outcomes[p.guarded[step]].Refused = true
	}
	return outcomes, nil
}
