package coordinator

import (
	"context"
	"fmt"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A thread is stranded if its own version has gone, and it does not fit the current one.

// A diagnosis looks at up to strandedSample threads of each version and status, for up to strandedWithin in all.
const (
	strandedSample = 50
	strandedWithin = 2 * time.Second
)

// misfitOf gives the refusal that a thread's next run would get, or nil. A migration or a factory needs a worker to
// say what it makes of a thread, so a thread that needs one gives nil too.
func (a *api) misfitOf(ctx context.Context, namespace string, thread *pb.Thread) (*pb.Error, error) {
	o := a.c.owner.Load()
	if o == nil || thread.GetGraph() == "" || thread.GetStatus() == pb.ThreadStatus_THREAD_STATUS_BUSY {
		return nil, nil
	}
	table := a.db.Thread(records.AddressOf(namespace, thread.GetId()))
	const newest = 0
	head, err := table.Checkpoint(ctx, "", newest)
	if head != nil {
		copied := draft.New(ctx, &draft.Config{Graphs: o.Versions}, table, nil, head)
		err = copied.CheckFit(thread.GetStatus() == pb.ThreadStatus_THREAD_STATUS_IDLE)
	}
	switch {
	case fault.Is(err, fault.VersionRetired):
		return fault.Of(err), nil
	case fault.Is(err, fault.Unavailable):
		return nil, err
	}
	return nil, ctx.Err() // a thread that is damaged must not hide the others
}

func (a *api) strandedAmong(ctx context.Context, namespace string, threads []*pb.Thread) ([]*pb.Thread, error) {
	var stranded []*pb.Thread
	for _, thread := range threads {
		misfit, err := a.misfitOf(ctx, namespace, thread)
		if err != nil {
			return stranded, err
		}
		if misfit != nil {
			stranded = append(stranded, thread)
		}
	}
	return stranded, nil
}

// inspectStranded reports on each graph that has stranded threads. If the store is away, another check says so.
func (a *api) inspectStranded(ctx context.Context, namespace string) []*pb.Check {
	ctx, cancel := context.WithTimeout(ctx, strandedWithin)
	defer cancel()
	listed, _ := a.ListGraphs(ctx, &pb.ListGraphsRequest{Namespace: namespace})
	var checks []*pb.Check
	for _, graph := range listed.GetGraphs() {
		stranded := a.sampleStranded(ctx, namespace, graph)
		if len(stranded) == 0 {
			continue
		}
		checks = append(checks, &pb.Check{
			Name:  "threads of " + graph.GetName(),
			Level: pb.CheckLevel_CHECK_LEVEL_WARNING,
			Detail: fmt.Sprintf("version %s would refuse at least %d thread(s), such as %.300q; `stepmesh why` "+
				"gives the reason", graph.GetCurrentVersion(), len(stranded), stranded[0].GetId()),
		})
	}
	return checks
}

func (a *api) sampleStranded(ctx context.Context, namespace string, graph *pb.Graph) (stranded []*pb.Thread) {
	for _, status := range []pb.ThreadStatus{
		pb.ThreadStatus_THREAD_STATUS_PAUSED, pb.ThreadStatus_THREAD_STATUS_FAILED, pb.ThreadStatus_THREAD_STATUS_IDLE,
	} {
		for _, version := range graph.GetVersions() {
			if version.GetVersion() == graph.GetCurrentVersion() {
				continue
			}
			page, _ := a.SearchThreads(ctx, &pb.SearchThreadsRequest{
				Namespace: namespace,
				Graph:     graph.GetName(),
				Version:   version.GetVersion(),
				Status:    status,
				Stranded:  true,
				Limit:     strandedSample,
			})
			stranded = append(stranded, page.GetThreads()...)
		}
	}
	return stranded
}
