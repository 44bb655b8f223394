// Package transfer moves whole threads out of a mesh and into one, for exports, imports and copies. It does the
// same for the graphs, tools and assistants that a namespace's threads share. It also makes the records of foreign
// threads, which another runtime has written.
package transfer

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const exportPage = 1000

// Store is where threads and their graphs are.
type Store struct {
	DB     *records.DB
	Graphs *registry.Registry
	// ForBackup lets Export take a thread whose runs only wait, for a time or an event, and have left memory. Such runs
	// hold their settings, and go on in the mesh that imports them.
	ForBackup bool
}

// Export passes all that a thread has stored to send, as it was at one moment. That includes its runs' settings; see
// records.Withhold. A thread that an auth filter does not match counts as not found.
func (s Store) Export(
	ctx context.Context, namespace, threadID string, filter []byte, send func(*pb.ThreadPart) error,
) error {
	table := s.DB.Thread(records.AddressOf(namespace, threadID))
	// Every commit changes the fence, so the same one before and after means that nothing has changed.
	before, err := table.Get(ctx, records.FenceKey)
	if err != nil {
		return err
	}
	info, err := table.Info(ctx)
	if info == nil {
		return cmp.Or(err, fault.NoThread(threadID))
	}
	if err := validate.Filter(filter, threadID, info); err != nil {
		return err
	}
	busy := fault.New(fault.ThreadBusy, "thread %.300q is busy; wait for its run, or cancel it", threadID)
	fence, _ := records.First[recordpb.Fence](before, nil) // a damaged one names no owner
	hasWaitingRuns := info.GetInfo().GetDelayedUntil() != nil || info.GetInfo().GetHeldRuns() > 0
	hasRuns := info.GetActiveRun() != "" || hasWaitingRuns
	if hasRuns && (fence.GetOwner() != "" || info.GetTemporary()) {
		return busy
	}
	if hasRuns && !s.ForBackup {
		return fault.New(fault.ThreadBusy, "thread %.300q is busy with a run that waits, which only an export with "+
			"secrets can hold; wait for the run, or cancel it", threadID)
	}

	e := &export{graphs: s.Graphs, table: table, send: send, next: &pb.ThreadPart{ThreadId: threadID}}
	if err := e.sendRecords(ctx); err != nil {
		return err
	}
	after, err := table.Get(ctx, records.FenceKey)
	if err != nil {
		return err
	}
	if len(before) == 0 || len(after) == 0 || !bytes.Equal(before[0].GetValue(), after[0].GetValue()) {
		return busy
	}
	e.next.TotalRecords = e.total
	return send(e.next)
}

type export struct {
	graphs *registry.Registry
	table  *records.Thread
	send   func(*pb.ThreadPart) error
	// next is the part that has not been sent yet.
	next  *pb.ThreadPart
	total uint64
	// sent lists the graph versions whose specs have gone into a part.
	sent []graphVersion
}

type graphVersion struct{ graph, version string }

func (e *export) sendRecords(ctx context.Context) error {
	query := records.Query{Shard: e.table.Shard(), Table: e.table.Table(), Span: records.Prefix(""), Limit: exportPage}
	for {
		page, more, err := e.table.Page(ctx, query)
		if err != nil {
			return err
		}
		if more {
			query = query.Past(page)
		}
		page = slices.DeleteFunc(page, func(entry *pb.Entry) bool { return !records.Portable(entry) })
		if err := e.addSpecs(ctx, page); err != nil {
			return err
		}
		e.total += uint64(len(page))
		if err := rpc.SendBatches(page, e.sendBatch); err != nil || !more {
			return err
		}
	}
}

func (e *export) sendBatch(batch []*pb.Entry, _ int) error {
	part := e.next
	part.Records = batch
	e.next = &pb.ThreadPart{}
	return e.send(part)
}

// addSpecs checks some records, and adds to the next part each new graph version that their checkpoints need.
func (e *export) addSpecs(ctx context.Context, entries []*pb.Entry) error {
	for _, entry := range entries {
		checkpoint, err := records.Verify(entry)
		if err != nil {
			return err
		}
		needed := graphVersion{graph: checkpoint.GetGraph(), version: spec.Registered(checkpoint.GetVersion())}
		if checkpoint == nil || slices.Contains(e.sent, needed) {
			continue
		}
		g, err := e.graphs.Version(ctx, e.table.Namespace, needed.graph, needed.version)
		if err != nil {
			return err
		}
		e.sent = append(e.sent, needed)
		e.next.Specs = append(e.next.Specs, g.Spec)
	}
	return nil
}
