package transfer

import (
	"bytes"
	"context"
	"math/rand/v2"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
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

// Import builds a thread in a table of its own, which becomes the thread's in one commit.
type Import struct {
	// Restore says that the thread takes the place of its original, so its tasks keep their idempotency keys.
	Restore bool

	store    Store
	threadID string
	address  records.Address
	// job drops the staged table at dropAt, in Unix nanoseconds.
	job    *recordpb.Due
	dropAt int64

	record  *recordpb.Thread
	specs   []*pb.GraphSpec
	lastKey []byte
	count   uint64
	// newest is the highest id of a checkpoint, which another mesh's clock may have made.
	newest   uint64
	complete bool
	// mayLand says that the last commit may yet be applied, so the table is left to the sweeper.
	mayLand bool
}

// Staged is a whole thread that is ready to be installed.
type Staged struct {
	Address records.Address
	Table   string
	Record  *recordpb.Thread
	// IDsBelow is above every id in the table.
	IDsBelow uint64
	// CopyKey is the idempotency key of a copy, which counts as created now. It is empty for an import.
	CopyKey string
}

// NewImport starts an import. Call Close in any case.
func (s Store) NewImport(ctx context.Context, namespace, threadID string) (*Import, error) {
	address := records.AddressOf(namespace, threadID)
	fence, err := s.DB.Thread(address).Get(ctx, records.FenceKey)
	if err != nil {
		return nil, err
	}
	if len(fence) > 0 {
		return nil, fault.ThreadExists(threadID)
	}
	return &Import{
		store:    s,
		threadID: threadID,
		address:  address,
		job:      &recordpb.Due{Namespace: namespace, Kind: &recordpb.Due_Table{Table: records.StagingTable()}},
		dropAt:   time.Now().Add(stagingLife).UnixNano(),
	}, nil
}

// Add stages a part.
func (i *Import) Add(ctx context.Context, part *pb.ThreadPart) error {
	mutations := []*pb.Mutation{records.Schedule(i.dropAt, i.job)}
	for _, entry := range part.GetRecords() {
		checkpoint, err := records.Verify(entry)
		if err != nil || i.complete || bytes.Compare(entry.GetKey(), i.lastKey) <= 0 {
			return fault.New(fault.InvalidArgument,
				"the export's record %.100q is damaged, out of order or from a newer release", entry.GetKey())
		}
		i.lastKey = entry.GetKey()
		i.newest = max(i.newest, checkpoint.GetId())
		if key := string(entry.GetKey()); key == records.ThreadKey {
			i.record, _ = records.Decode[recordpb.Thread](entry) // it has been verified
		} else {
			mutations = append(mutations, records.Insert(i.job.GetTable(), key, entry.GetValue()))
		}
	}
	i.specs = append(i.specs, part.GetSpecs()...)
	i.count += uint64(len(part.GetRecords()))
	i.complete = part.GetTotalRecords() > 0 && part.GetTotalRecords() == i.count
	return i.store.DB.Commit(ctx, i.address.Shard(), &pb.Commit{Mutations: mutations})
}

// Finish checks the import, and has install make the thread appear. The keys of metadata are set in the thread's.
func (i *Import) Finish(
	ctx context.Context, copyKey string, metadata []byte, install func(context.Context, Staged) (*pb.Thread, error),
) (*pb.Thread, error) {
	record, err := i.newRecord(metadata)
	if err != nil {
		return nil, err
	}
	if time.Until(time.Unix(0, i.dropAt)) < installWithin {
		return nil, fault.New(fault.LimitExceeded, "the import took longer than the limit of %s", stagingLife)
	}
	for _, s := range i.specs {
		if _, err := i.store.Graphs.Register(ctx, i.address.Namespace, s, registry.Imported); err != nil {
			return nil, err
		}
	}
	installed, err := install(ctx, Staged{
		Address:  i.address,
		Table:    i.job.GetTable(),
		Record:   record,
		IDsBelow: i.newest + uint64(time.Second),
		CopyKey:  copyKey,
	})
	i.mayLand = fault.Is(err, fault.Unavailable)
	return installed, err
}

// newRecord is the thread's record in this mesh. A temporary thread becomes an ordinary one.
func (i *Import) newRecord(metadata []byte) (*recordpb.Thread, error) {
	incomplete := fault.New(fault.InvalidArgument, "the export of thread %.300q is incomplete", i.threadID)
	info := i.record.GetInfo()
	if !i.complete || info == nil || i.record.GetActiveRun() != "" && i.record.GetHandover() == nil {
		return nil, incomplete
	}
	if err := validate.Metadata(&info.Metadata); err != nil {
		return nil, incomplete
	}
	merged, err := validate.MergeMetadata(info.GetMetadata(), metadata)
	if err != nil {
		return nil, err
	}
	info.Id = i.threadID
	info.Metadata = merged
	if i.record.GetTemporary() {
		info.Retention = nil
	}
	inheritance := i.record.GetInheritance()
	if !i.Restore {
		inheritance = &recordpb.Inheritance{Newest: i.newest, Salt: rand.Uint64()}
	}
	return &recordpb.Thread{
		Info: info, Runs: i.record.GetRuns(), SettingsHash: i.record.GetSettingsHash(), Inheritance: inheritance,
		ActiveRun: i.record.GetActiveRun(), Handover: i.record.GetHandover(),
		SentEvents: i.record.GetSentEvents(), Lapsed: i.record.GetLapsed(), LapsedLast: i.record.GetLapsedLast(),
	}, nil
}

// Close drops whatever is still staged. Failing that, the sweeper does.
func (i *Import) Close(ctx context.Context) {
	if i.mayLand {
		return
	}
	drop := []*pb.Mutation{records.Drop(i.job.GetTable()), records.Unschedule(i.dropAt, i.job)}
	_ = i.store.DB.Commit(ctx, i.address.Shard(), &pb.Commit{Urgent: true, Mutations: drop})
}
