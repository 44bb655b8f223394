package view

import (
	"context"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Thread returns the thread.
func (r *Reader) Thread(ctx context.Context) (*pb.Thread, error) {
	record, err := r.thread.Info(ctx)
	if record == nil && err == nil {
		err = fault.NoThread(r.threadID)
	}
	return record.GetInfo(), err
}

// Run returns a run.
func (r *Reader) Run(ctx context.Context, id string) (*pb.Run, error) {
	record, err := r.thread.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	if record.GetInfo() == nil {
		return nil, fault.NoRun(r.threadID, id)
	}
	// The stored run does not name its thread, so that a thread can be copied as it is.
	record.Info.ThreadId = r.threadID
	return record.GetInfo(), nil
}

// QueuedInput returns the input of a run that has not had its turn. For any other run it gives nil.
func (r *Reader) QueuedInput(ctx context.Context, id string) ([]byte, error) {
	record, err := r.thread.Run(ctx, id)
	return record.GetRequest().GetInput(), err
}

// Runs returns a page of runs, newest first.
func (r *Reader) Runs(ctx context.Context, request *pb.ListRunsRequest) (*pb.ListRunsResponse, error) {
	before, err := pageStart(request.GetPageToken())
	if err != nil {
		return nil, err
	}
	older := records.Below(records.RunOrder, before)
	q := r.thread.Query(older, records.PageSize(request.GetLimit()), records.Descending)
	entries, more, err := r.thread.Page(ctx, q)
	links, err := records.All[pb.Run](entries, err)
	if err != nil {
		return nil, err
	}
	response := &pb.ListRunsResponse{}
	for _, link := range links {
		if run, err := r.Run(ctx, link.GetId()); err == nil {
			response.Runs = append(response.Runs, run)
		} else if !fault.Is(err, fault.NotFound) {
			return nil, err
		}
	}
	if more {
		response.NextPageToken = records.Hex(records.LastID(entries[len(entries)-1]))
	}
	return response, nil
}

// HasOutput reports whether a run in this status has an output.
func HasOutput(status pb.RunStatus) bool {
	return status == pb.RunStatus_RUN_STATUS_SUCCEEDED || status == pb.RunStatus_RUN_STATUS_PAUSED
}

// End is the last event of a run that has ended.
func End(record *recordpb.Run, info *pb.Run) Event {
	return Event{Stored: &recordpb.Event{
		Event: &pb.Event{
			Id:   record.GetLastEvent() + 1,
			Kind: pb.EventKind_EVENT_KIND_END,
			Run:  info,
			Time: info.GetEndedAt(),
		},
		State:     record.GetOutput(),
		HasState:  HasOutput(info.GetStatus()),
		BareState: record.GetBareOutput(),
	}}
}

// Waiting is the event that says why a run waits. It has no id, and is not stored.
func Waiting(run *pb.Run) Event {
	return Event{Stored: &recordpb.Event{Event: &pb.Event{Kind: pb.EventKind_EVENT_KIND_WAITING, Run: run}}}
}
