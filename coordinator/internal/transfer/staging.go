package transfer

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// stagingLife is how long an import may take before the sweeper drops what it has staged.
	stagingLife = time.Hour
	// installWithin is the time that must be left of that for the last commit.
	installWithin = time.Minute
)

// Staged is a whole thread that is ready to be installed.
type Staged struct {
	Address records.Address
	Table   string
	Record  *recordpb.Thread
	// IDsBelow is above every id in the table.
	IDsBelow uint64
	// CopyKey is the idempotency key of a copy, which counts as created now. It is empty for an import.
	CopyKey string
	// Replaces is the earlier import of a foreign thread, or nil.
	Replaces *recordpb.Foreign
}

// MayReplace reports whether a thread is still the earlier import, and has not changed since.
func (s Staged) MayReplace(existing *recordpb.Thread) bool {
	return s.Replaces != nil && proto.Equal(existing.GetForeign(), s.Replaces) && isAsImported(existing)
}

// Install has a thread's owner make a staged table the thread's.
type Install func(context.Context, Staged) (*pb.Thread, error)

// staging is a table of its own in which a thread is built.
type staging struct {
	store    Store
	threadID string
	address  records.Address
	// job drops the table at dropAt, in Unix nanoseconds.
	job    *recordpb.Due
	dropAt int64
	// mayLand says that the last commit may yet be applied, so the table is left to the sweeper.
	mayLand bool
}

func (s Store) newStaging(namespace, threadID string) *staging {
	return &staging{
		store:    s,
		threadID: threadID,
		address:  records.AddressOf(namespace, threadID),
		job:      &recordpb.Due{Namespace: namespace, Kind: &recordpb.Due_Table{Table: records.StagingTable()}},
		dropAt:   time.Now().Add(stagingLife).UnixNano(),
	}
}

func (s *staging) tableName() string { return s.job.GetTable() }

// commit writes to the table.
func (s *staging) commit(ctx context.Context, mutations []*pb.Mutation) error {
	mutations = slices.Insert(mutations, 0, records.Schedule(s.dropAt, s.job))
	return s.store.DB.Commit(ctx, s.address.Shard(), &pb.Commit{Mutations: mutations})
}

// install registers the graphs that the thread needs, and makes it appear. It fills in where staged is.
func (s *staging) install(
	ctx context.Context, specs []*pb.GraphSpec, staged Staged, install Install,
) (*pb.Thread, error) {
	if time.Until(time.Unix(0, s.dropAt)) < installWithin {
		return nil, fault.New(fault.LimitExceeded, "the import took longer than the limit of %s", stagingLife)
	}
	for _, spec := range specs {
		if _, err := s.store.Graphs.Register(ctx, s.address.Namespace, spec, registry.Imported); err != nil {
			return nil, err
		}
	}
	staged.Address = s.address
	staged.Table = s.tableName()
	installed, err := install(ctx, staged)
	s.mayLand = fault.Is(err, fault.Unavailable)
	return installed, err
}

// Close drops whatever is still staged. Failing that, the sweeper does.
func (s *staging) Close(ctx context.Context) {
	if s.mayLand {
		return
	}
	drop := []*pb.Mutation{records.Drop(s.tableName()), records.Unschedule(s.dropAt, s.job)}
	_ = s.store.DB.Commit(ctx, s.address.Shard(), &pb.Commit{Urgent: true, Mutations: drop})
}
