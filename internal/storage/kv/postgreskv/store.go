// Package postgreskv keeps tables in PostgreSQL 14 or later. docs/postgres.md has the operator's side.
//
// The work is done by functions in the database, so that a batch is one round trip, and its plans are kept
// without prepared statements. Nothing else outlasts a transaction, so a pooler may be in between.
package postgreskv

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Store is a kv.Store. Any number of them may share a database.
type Store struct {
	pool     *pgxpool.Pool
	password string
	// isSetUp says that the database was last seen to have the tables.
	isSetUp atomic.Bool

	// lifetime ends with Close, and interrupts all that is under way.
	lifetime   context.Context
	end        context.CancelFunc
	reclaiming sync.WaitGroup
}

var _ kv.Store = (*Store)(nil)

// Open checks a URL. It does not connect: the tables are set up on first use.
func Open(url string) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	s := &Store{password: config.ConnConfig.Password}
	s.lifetime, s.end = context.WithCancel(context.Background())
	s.pool, err = pgxpool.NewWithConfig(s.lifetime, config)
	if err != nil {
		s.end()
		return nil, errors.New(s.describe(err))
	}
	s.reclaiming.Go(s.reclaim)
	return s, nil
}

// batch is some valid operations of one call, and their places in it.
type batch struct {
	ops    []*pb.Operation
	places []int
}

func (b *batch) add(place int, op *pb.Operation) {
	b.ops = append(b.ops, op)
	b.places = append(b.places, place)
}

// run puts the outcomes that do gives in their places.
func (b *batch) run(
	ctx context.Context, outcomes []*pb.Outcome, do func(context.Context, []*pb.Operation) []*pb.Outcome,
) {
	if len(b.ops) == 0 {
		return
	}
	for i, outcome := range do(ctx, b.ops) {
		outcomes[b.places[i]] = outcome
	}
}

// Do applies the commits in one transaction, and runs the reads in one round trip.
func (s *Store) Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome {
	outcomes := make([]*pb.Outcome, len(ops))
	var commits, reads batch
	for i, op := range ops {
		switch err := kv.Validate(op); {
		case err != nil:
			outcomes[i] = kv.Failure(err)
		case ctx.Err() != nil:
			outcomes[i] = kv.Failure(ctx.Err())
		case op.GetRead() != nil:
			reads.add(i, op)
		case op.GetCommit().GetGuard() == nil && len(op.GetCommit().GetMutations()) == 0:
			outcomes[i] = &pb.Outcome{}
		default:
			commits.add(i, op)
		}
	}
	commits.run(ctx, outcomes, s.commit)
	reads.run(ctx, outcomes, s.read)
	return outcomes
}

// together runs operations as one batch. If it is undone by what may be the fault of only some, it runs each alone.
func (s *Store) together(ops []*pb.Operation, try func([]*pb.Operation) ([]*pb.Outcome, error)) []*pb.Outcome {
	outcomes, err := try(ops)
	if err == nil {
		return outcomes
	}
	if len(ops) == 1 || !mayBeSelective(err) {
		return s.failAll(len(ops), err)
	}
	outcomes = nil
	for i := range ops {
		outcomes = append(outcomes, s.together(ops[i:i+1], try)...)
	}
	return outcomes
}

// use lends a connection to a database that has the tables. Close ends the context that it passes on.
func (s *Store) use(ctx context.Context, work func(context.Context, *pgconn.PgConn) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(s.lifetime, cancel)
	defer stop()

	lent, err := s.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer lent.Release()
	conn := lent.Conn().PgConn()
	err = s.ensureSetUp(ctx, conn)
	if err == nil {
		err = work(ctx, conn)
	}
	switch {
	case err == nil || ctx.Err() != nil:
	case conn.IsClosed():
		// The others have most likely broken too, and each would fail a batch to find that out.
		s.pool.Reset()
	case conn.TxStatus() != txIdle:
		// If this fails, the pool discards the connection.
		_ = conn.Exec(ctx, "ROLLBACK").Close()
	}
	if lacksTables(err) {
		s.isSetUp.Store(false)
	}
	return err
}

// txIdle is the status of a connection that is in no transaction.
const txIdle = 'I'

// Close interrupts what is under way, and ends all connections.
func (s *Store) Close() error {
	s.end()
	s.reclaiming.Wait()
	s.pool.Close()
	return nil
}
