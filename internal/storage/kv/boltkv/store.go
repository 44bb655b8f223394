// Package boltkv keeps tables in one bbolt file, for a mesh that runs in one process.
package boltkv

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// lockPatience lets a process that is exiting release the file.
const lockPatience = 500 * time.Millisecond

// Options tune a store.
type Options struct {
	// NoSync skips fsync. Commits then survive a crash of the process, but a power cut may
	// corrupt the file.
	NoSync bool
}

// Store is a kv.Store. An operation that has started runs to its end, whatever its context does.
type Store struct {
	db   *bolt.DB
	path string

	// Commits join the queue, and whoever next holds writing applies all of it.
	writing sync.Mutex
	queueMu sync.Mutex
	queue   []job
}

var _ kv.Store = (*Store)(nil)

// job is a valid operation and the place for its outcome.
type job struct {
	op      *pb.Operation
	outcome **pb.Outcome
}

// Open opens or creates the file, which only one process can have open.
func Open(path string, options Options) (*Store, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		Timeout:        lockPatience,
		NoSync:         options.NoSync,
		NoGrowSync:     options.NoSync,
		NoFreelistSync: true,
		FreelistType:   bolt.FreelistMapType,
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another process; stop it, or choose another data directory", path)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return &Store{db: db, path: path}, nil
}

// Do applies the commits in one transaction, together with those of concurrent calls.
func (s *Store) Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome {
	outcomes := make([]*pb.Outcome, len(ops))
	var commits, reads []job
	for i, op := range ops {
		switch err := kv.Validate(op); {
		case err != nil:
			outcomes[i] = kv.Failure(err)
		case ctx.Err() != nil:
			outcomes[i] = kv.Failure(ctx.Err())
		case op.GetRead() != nil:
			reads = append(reads, job{op, &outcomes[i]})
		default:
			commits = append(commits, job{op, &outcomes[i]})
		}
	}
	if len(commits) > 0 {
		s.write(commits)
	}
	if len(reads) > 0 {
		transact(s.db.View, reads, read)
	}
	return outcomes
}

func (s *Store) write(commits []job) {
	s.queueMu.Lock()
	s.queue = append(s.queue, commits...)
	s.queueMu.Unlock()

	s.writing.Lock()
	defer s.writing.Unlock()
	if *commits[0].outcome != nil {
		return // an earlier writer has applied them with its own
	}
	s.queueMu.Lock()
	group := s.queue
	s.queue = nil
	s.queueMu.Unlock()
	transact(s.db.Update, group, commit)
}

// transact runs the jobs in one transaction. If it fails, they all do.
func transact(
	begin func(func(*bolt.Tx) error) error, jobs []job, run func(*bolt.Tx, *pb.Operation) (*pb.Outcome, error),
) {
	err := begin(func(tx *bolt.Tx) (err error) {
		for _, j := range jobs {
			*j.outcome, err = run(tx, j.op)
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		return
	}
	code := fault.Unavailable
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		code = fault.StoreFull
	}
	for _, j := range jobs {
		*j.outcome = kv.Failure(fault.New(code, "embedded store: %v", err))
	}
}

// Ping returns nil while the store is open.
func (s *Store) Ping(context.Context) error {
	return s.db.View(func(*bolt.Tx) error { return nil })
}

// Inspect reports on the file.
func (s *Store) Inspect(ctx context.Context) []*pb.Check {
	level := pb.CheckLevel_CHECK_LEVEL_OK
	detail := s.path
	if err := s.Ping(ctx); err != nil {
		level = pb.CheckLevel_CHECK_LEVEL_FAILED
		detail = s.path + ": " + err.Error()
	} else if s.db.NoSync {
		level = pb.CheckLevel_CHECK_LEVEL_WARNING
		detail = s.path + " is not synced to disk, so a power cut may corrupt it"
	}
	return []*pb.Check{{Name: "embedded store", Level: level, Detail: fault.Text(detail)}}
}

// Close waits for running transactions and releases the file.
func (s *Store) Close() error { return s.db.Close() }
