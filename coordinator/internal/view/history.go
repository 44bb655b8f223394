package view

import (
	"bytes"
	"context"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// pageBytes ends a page early.
const pageBytes = 8 << 20

// History returns a page of checkpoints, newest first.
func (r *Reader) History(ctx context.Context, request *pb.ListHistoryRequest) (*pb.ListHistoryResponse, error) {
	return rereading(r, func() (*pb.ListHistoryResponse, error) { return r.historyPage(ctx, request) })
}

func (r *Reader) historyPage(ctx context.Context, request *pb.ListHistoryRequest) (*pb.ListHistoryResponse, error) {
	before, err := r.historyStart(ctx, request)
	if err != nil {
		return nil, err
	}
	results := unmerged
	if request.GetWithoutValues() {
		results = omitted
	}
	moments, more, err := r.moments(ctx, request.GetCheckpointNs(), before, records.PageSize(request.GetLimit()))
	if err != nil {
		return nil, err
	}
	response := &pb.ListHistoryResponse{}
	size := 0
	for _, at := range moments {
		at.results = results
		at.briefArgs = request.GetWithBriefArgs()
		state, err := r.pastState(ctx, at)
		if err != nil {
			return nil, err
		}
		response.States = append(response.States, state)
		response.NextPageToken = state.GetCheckpoint().GetId()
		size += proto.Size(state)
		if size > pageBytes {
			return response, nil
		}
	}
	if !more {
		response.NextPageToken = ""
	}
	return response, nil
}

// pastState completes a moment from moments, and shows it.
func (r *Reader) pastState(ctx context.Context, at listed) (state *pb.State, err error) {
	if at.hasPending {
		at.pending, err = r.thread.Pending(ctx, records.StepID(at.record), noRun)
		if err != nil {
			return nil, err
		}
	}
	if at.results != omitted && at.successor.GetParent() == at.record.GetId() {
		if err := r.loader.SpellWrites(ctx, at.successor); err != nil {
			return nil, err
		}
	}
	return r.state(ctx, at.moment)
}

// listed is a moment whose tasks have not been read.
type listed struct {
	moment
	hasPending bool
}

// moments lists up to limit of the checkpoints that history shows, from before an id.
func (r *Reader) moments(
	ctx context.Context,
	ns string,
	before uint64,
	limit int,
) (all []listed, more bool, err error) {
	var successor *recordpb.Checkpoint
	if before != math.MaxUint64 {
		successor, err = r.thread.Successor(ctx, ns, before-1)
	}
	for more = true; more && len(all) < limit && err == nil; {
		var page []*recordpb.Checkpoint
		page, more, err = r.thread.History(ctx, ns, before, limit-len(all))
		for _, record := range page {
			if !isHidden(record, successor) {
				all = append(all, listed{moment: moment{ns: ns, record: record, successor: successor}})
			}
			successor = record
			before = record.GetId()
		}
	}
	if err != nil || len(all) == 0 {
		return nil, false, err
	}
	withPending, err := r.thread.WithPending(ctx, records.StepID(all[len(all)-1].record), all[0].record.GetId())
	for i := range all {
		all[i].hasPending = withPending[records.StepID(all[i].record)]
	}
	return all, more, err
}

func isHidden(record, successor *recordpb.Checkpoint) bool {
	runWentOn := successor.GetParent() == record.GetId() && bytes.Equal(successor.GetRunId(), record.GetRunId())
	return record.GetBrief() != nil && runWentOn || records.IsBlank(record)
}

// historyStart also takes the id that a foreign checkpoint had at its source.
func (r *Reader) historyStart(ctx context.Context, request *pb.ListHistoryRequest) (uint64, error) {
	record, err := r.thread.Aliased(ctx, request.GetCheckpointNs(), request.GetPageToken())
	if record != nil || err != nil {
		return record.GetId(), err
	}
	return pageStart(request.GetPageToken())
}

func pageStart(token string) (uint64, error) {
	if token == "" {
		return math.MaxUint64, nil
	}
	if id := records.ParseHex(token); id != 0 {
		return id, nil
	}
	return 0, fault.New(fault.InvalidArgument, "%.40q is neither a checkpoint id nor a page token", token)
}
