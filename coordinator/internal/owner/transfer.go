package owner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// stagingLife is how long an import may take before the sweeper drops what it has staged.
const stagingLife = time.Hour

// Export passes all that a thread has stored to send, as it was at one moment. That includes its runs'
// settings; see records.Withhold. A thread that a filter does not match counts as not found.
func (o *Owner) Export(ctx context.Context, namespace, threadID string, filter []byte, send func(*pb.ThreadPart) error) error {
	thread := o.DB.Thread(records.AddressOf(namespace, threadID))
	before, err := thread.Get(ctx, records.FenceKey)
	if err != nil {
		return err
	}
	busy := fault.New(fault.ThreadBusy, "thread %.300q is busy; wait for its run, or cancel it", threadID)
	info, err := thread.Info(ctx)
	if info == nil {
		return cmp.Or(err, fault.NoThread(threadID))
	}
	if err := checkFilter(filter, threadID, info); err != nil {
		return err
	}
	if info.GetActiveRun() != "" {
		return busy
	}
	part, total, versions := &pb.ThreadPart{ThreadId: threadID}, uint64(0), map[[2]string]bool{}
	for q, more := thread.Query(records.Prefix(""), 1000, false), true; more; {
		var page []*pb.Entry
		if page, more, err = thread.Page(ctx, q); err != nil {
			return err
		}
		if more {
			q = q.Past(page)
		}
		page = slices.DeleteFunc(page, func(e *pb.Entry) bool { return !records.Portable(e) })
		if part.Specs, err = o.newSpecs(ctx, namespace, page, versions); err != nil {
			return err
		}
		total += uint64(len(page))
		err := rpc.SendBatches(page, func(batch []*pb.Entry, _ int) error {
			full := part
			full.Records, part = batch, &pb.ThreadPart{}
			return send(full)
		})
		if err != nil {
			return err
		}
	}
	if after, err := thread.Get(ctx, records.FenceKey); err != nil {
		return err
	} else if len(after) == 0 || len(before) == 0 || !bytes.Equal(after[0].GetValue(), before[0].GetValue()) {
		return busy
	}
	part.TotalRecords = total
	return send(part)
}

// newSpecs returns the graph versions that checkpoints among the entries need, and seen lacks.
func (o *Owner) newSpecs(ctx context.Context, namespace string, entries []*pb.Entry, seen map[[2]string]bool) ([]*pb.GraphSpec, error) {
	var specs []*pb.GraphSpec
	for _, entry := range entries {
		checkpoint, err := records.Verify(entry)
		if err != nil {
			return nil, err
		}
		if version := [2]string{checkpoint.GetGraph(), spec.Registered(checkpoint.GetVersion())}; checkpoint != nil && !seen[version] {
			g, err := o.Graphs.Version(ctx, namespace, version[0], version[1])
			if err != nil {
				return nil, err
			}
			seen[version], specs = true, append(specs, g.Spec)
		}
	}
	return specs, nil
}

// Import builds a thread in a table of its own, which becomes the thread's in one commit.
type Import struct {
	o        *Owner
	threadID string
	address  records.Address
	job      *recordpb.Due
	dropAt   int64

	info    *recordpb.Thread
	specs   []*pb.GraphSpec
	lastKey []byte
	count   uint64
	// newest is the highest id of a checkpoint, which another mesh's clock may have made.
	newest   uint64
	complete bool
	// mayLand says that the last commit may yet be applied, so its table is left to the sweeper.
	mayLand bool
}

// NewImport starts an import. Call Close in any case.
func (o *Owner) NewImport(ctx context.Context, namespace, threadID string) (*Import, error) {
	i := &Import{o: o, threadID: threadID, address: records.AddressOf(namespace, threadID), dropAt: time.Now().Add(stagingLife).UnixNano()}
	i.job = &recordpb.Due{Namespace: namespace, Kind: &recordpb.Due_Table{Table: "s." + rand.Text()}}
	if fence, err := o.DB.Thread(i.address).Get(ctx, records.FenceKey); err != nil || len(fence) > 0 {
		return nil, cmp.Or(err, alreadyExists(threadID))
	}
	return i, nil
}

// Add stages a part.
func (i *Import) Add(ctx context.Context, part *pb.ThreadPart) error {
	mutations := []*pb.Mutation{records.Schedule(i.dropAt, i.job)}
	for _, entry := range part.GetRecords() {
		checkpoint, err := records.Verify(entry)
		if err != nil || i.complete || bytes.Compare(entry.GetKey(), i.lastKey) <= 0 {
			return fault.New(fault.InvalidArgument, "the export's record %.100q is damaged, out of order or from a newer release", entry.GetKey())
		}
		i.lastKey, i.newest = entry.GetKey(), max(i.newest, checkpoint.GetId())
		if string(entry.GetKey()) == records.ThreadKey {
			i.info, _ = records.Decode[recordpb.Thread](entry) // it has been verified
		} else {
			mutations = append(mutations, records.Insert(i.job.GetTable(), string(entry.GetKey()), entry.GetValue()))
		}
	}
	i.specs, i.count = append(i.specs, part.GetSpecs()...), i.count+uint64(len(part.GetRecords()))
	i.complete = part.GetTotalRecords() > 0 && part.GetTotalRecords() == i.count
	return i.o.DB.Commit(ctx, i.address.Shard(), &pb.Commit{Mutations: mutations})
}

// Finish makes the thread appear. copyKey is the idempotency key of a copy, which counts as
// created now, and is empty for an import. The keys of metadata are set in the thread's.
func (i *Import) Finish(ctx context.Context, copyKey string, metadata []byte) (_ *pb.Thread, err error) {
	defer func() { i.mayLand = fault.Is(err, fault.Unavailable) }()
	if !i.complete || i.info.GetInfo() == nil || i.info.GetActiveRun() != "" || CleanMetadata(&i.info.Info.Metadata) != nil {
		return nil, fault.New(fault.InvalidArgument, "the export of thread %.300q is incomplete", i.threadID)
	}
	i.info.Info.Metadata, err = mergeMetadata(i.info.GetInfo().GetMetadata(), metadata)
	if err != nil {
		return nil, err
	}
	if time.Until(time.Unix(0, i.dropAt)) < time.Minute {
		return nil, fault.New(fault.LimitExceeded, "the import took longer than the limit of %s", stagingLife)
	}
	for _, s := range i.specs {
		if _, err := i.o.Graphs.Register(ctx, i.address.Namespace, s, true); err != nil {
			return nil, err
		}
	}
	return call(ctx, i.o, i.address, func(a *actor) (*pb.Thread, error) {
		if a.fenceRecord != nil || a.info != nil {
			return nil, alreadyExists(i.threadID)
		}
		a.info = &recordpb.Thread{Info: proto.CloneOf(i.info.GetInfo()), Runs: i.info.GetRuns(), SettingsHash: i.info.GetSettingsHash()}
		if a.info.Info.Id, a.infoChanged = i.threadID, true; copyKey != "" {
			a.touch("").CreatedAt = timestamppb.Now()
			a.addReceipt(copyKey, nil)
		}
		if i.info.GetTemporary() {
			a.info.Info.Retention = nil
		}
		a.planPrune()
		a.thread.Saw(i.newest + uint64(time.Second))
		a.thread.Add(&pb.Mutation{Kind: pb.MutationKind_MUTATION_KIND_REPLACE_TABLE, Table: a.address.Table(), SourceTable: i.job.GetTable()})
		a.replaced = true
		return proto.CloneOf(a.info.GetInfo()), nil
	})
}

// Close drops whatever is still staged.
func (i *Import) Close() {
	if i.mayLand {
		return
	}
	// Failing that, the sweeper does.
	_ = i.o.DB.Commit(i.o.ctx, i.address.Shard(), &pb.Commit{Urgent: true, Mutations: []*pb.Mutation{records.Drop(i.job.GetTable()), records.Unschedule(i.dropAt, i.job)}})
}
