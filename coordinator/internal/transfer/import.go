package transfer

import (
	"bytes"
	"context"
	"math/rand/v2"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Import builds a thread in a table of its own, which becomes the thread's in one commit.
type Import struct {
	// Restore says that the thread takes the place of its original, so its tasks keep their idempotency keys.
	Restore bool

	*staging

	record  *recordpb.Thread
	specs   []*pb.GraphSpec
	lastKey []byte
	count   uint64
	// newest is the highest id of a checkpoint, which another mesh's clock may have made.
	newest   uint64
	complete bool
}

// NewImport starts an import. Call Close in any case.
func (s Store) NewImport(ctx context.Context, namespace, threadID string) (*Import, error) {
	fence, err := s.DB.Thread(records.AddressOf(namespace, threadID)).Get(ctx, records.FenceKey)
	if err != nil {
		return nil, err
	}
	if len(fence) > 0 {
		return nil, fault.ThreadExists(threadID)
	}
	return &Import{staging: s.newStaging(namespace, threadID)}, nil
}

// Add stages a part.
func (i *Import) Add(ctx context.Context, part *pb.ThreadPart) error {
	var mutations []*pb.Mutation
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
			mutations = append(mutations, records.Insert(i.tableName(), key, entry.GetValue()))
		}
	}
	i.specs = append(i.specs, part.GetSpecs()...)
	i.count += uint64(len(part.GetRecords()))
	i.complete = part.GetTotalRecords() > 0 && part.GetTotalRecords() == i.count
	return i.commit(ctx, mutations)
}

// Finish checks the import, and has install make the thread appear. The keys of metadata are set in the thread's.
func (i *Import) Finish(ctx context.Context, copyKey string, metadata []byte, install Install) (*pb.Thread, error) {
	record, err := i.newRecord(metadata)
	if err != nil {
		return nil, err
	}
	idsBelow := max(i.newest+uint64(time.Second), record.GetForeign().GetValuesBelow())
	return i.install(ctx, i.specs, Staged{Record: record, IDsBelow: idsBelow, CopyKey: copyKey}, install)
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
	foreign := i.record.GetForeign()
	if !i.Restore {
		inheritance = &recordpb.Inheritance{Newest: i.newest, Salt: rand.Uint64()}
	}
	if !i.Restore && foreign != nil {
		foreign = &recordpb.Foreign{ValuesBelow: foreign.GetValuesBelow()} // it no longer follows its source
	}
	return &recordpb.Thread{
		Info: info, Runs: i.record.GetRuns(), SettingsHash: i.record.GetSettingsHash(), Inheritance: inheritance,
		ActiveRun: i.record.GetActiveRun(), Handover: i.record.GetHandover(),
		SentEvents: i.record.GetSentEvents(), Lapsed: i.record.GetLapsed(), LapsedLast: i.record.GetLapsedLast(),
		Foreign: foreign,
	}, nil
}
