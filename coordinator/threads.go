package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"

	"github.com/google/uuid"
	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/owner"
	"github.com/stepmesh/stepmesh/coordinator/internal/thread"
	"github.com/stepmesh/stepmesh/coordinator/internal/transfer"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (a *api) GetState(ctx context.Context, request *pb.GetStateRequest) (*pb.GetStateResponse, error) {
	reader := a.reader(request)
	reader.ArgOf = request.GetWithArgOf()
	state, err := reader.State(ctx, request.GetCheckpoint(), request.GetSubgraphs())
	return &pb.GetStateResponse{State: state}, err
}

func (a *api) UpdateState(ctx context.Context, request *pb.UpdateStateRequest) (*pb.UpdateStateResponse, error) {
	request.IdempotencyKey = cmp.Or(request.GetIdempotencyKey(), rand.Text())
	if request.GetIfUnchanged() != "" {
		if err := a.requireUpgrade("if_unchanged"); err != nil {
			return nil, err
		}
	}
	request.Decider = deciderOf(ctx, request.GetDecider(), request.GetBuiltFrom().GetUser())
	here := func(o *owner.Owner) (*pb.UpdateStateResponse, error) {
		ref, err := o.UpdateState(ctx, namespaceOf(request), request)
		return &pb.UpdateStateResponse{Checkpoint: ref}, err
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.UpdateState, here)
}

func (a *api) ListHistory(ctx context.Context, request *pb.ListHistoryRequest) (*pb.ListHistoryResponse, error) {
	return a.reader(request).History(ctx, request)
}

func (a *api) PutThread(ctx context.Context, request *pb.PutThreadRequest) (*pb.PutThreadResponse, error) {
	request.ThreadId = cmp.Or(request.GetThreadId(), uuid.NewString())
	here := func(o *owner.Owner) (*pb.PutThreadResponse, error) {
		thread, err := o.PutThread(ctx, namespaceOf(request), request)
		return &pb.PutThreadResponse{Thread: thread}, err
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.PutThread, here)
}

func (a *api) GetThread(ctx context.Context, request *pb.GetThreadRequest) (*pb.GetThreadResponse, error) {
	thread, err := a.reader(request).Thread(ctx)
	response := &pb.GetThreadResponse{Thread: thread}
	if err == nil && request.GetWithStorage() {
		response.Storage, err = a.db.Thread(records.AddressOf(namespaceOf(request), thread.GetId())).Measure(ctx)
	}
	return response, err
}

func (a *api) SearchThreads(ctx context.Context, request *pb.SearchThreadsRequest) (*pb.SearchThreadsResponse, error) {
	if err := validate.Metadata(&request.Metadata); err != nil {
		return nil, err
	}
	namespace := namespaceOf(request)
	page, err := a.db.SearchThreads(ctx, namespace, request)
	if err == nil && request.GetText() != "" {
		err = a.db.KeepMatches(ctx, namespace, request.GetText(), page)
	}
	if err == nil && request.GetStranded() {
		page.Threads, err = a.strandedAmong(ctx, namespace, page.GetThreads())
	}
	return page, err
}

func (a *api) CountThreads(ctx context.Context, request *pb.CountThreadsRequest) (*pb.CountThreadsResponse, error) {
	if err := validate.Metadata(&request.Metadata); err != nil {
		return nil, err
	}
	count, err := a.db.CountThreads(ctx, namespaceOf(request), request)
	return &pb.CountThreadsResponse{Count: count}, err
}

func (a *api) DeleteThread(ctx context.Context, request *pb.DeleteThreadRequest) (*pb.DeleteThreadResponse, error) {
	here := func(o *owner.Owner) (*pb.DeleteThreadResponse, error) {
		return &pb.DeleteThreadResponse{}, o.DeleteThread(ctx, namespaceOf(request), request)
	}
	return unary(ctx, a, request, pb.CoordinatorServiceClient.DeleteThread, here)
}

// newThread describes a thread that a copy or an import creates.
type newThread struct {
	namespace, id string
	// copyKey and metadata are a copy's idempotency key and metadata. An import has neither.
	copyKey  string
	metadata []byte
}

// install creates a thread from the parts that fill adds.
func (a *api) install(ctx context.Context, target newThread, fill func(*transfer.Import) error) (*pb.Thread, error) {
	o, err := a.c.current(ctx)
	if err != nil {
		return nil, err
	}
	if err := validate.ThreadID(target.id); err != nil {
		return nil, err
	}
	staged, err := a.transfers().NewImport(ctx, target.namespace, target.id)
	if err != nil {
		return nil, err
	}
	defer staged.Close(a.stopping)
	if err := fill(staged); err != nil {
		return nil, err
	}
	return staged.Finish(ctx, target.copyKey, target.metadata, installBy(o))
}

// installBy installs threads here. One that another coordinator owns has a run, and so exists.
func installBy(o *owner.Owner) transfer.Install {
	return func(ctx context.Context, staged transfer.Staged) (*pb.Thread, error) {
		installed, err := o.Install(ctx, staged)
		if _, moved := errors.AsType[*thread.Moved](err); moved {
			err = fault.ThreadExists(staged.Record.GetInfo().GetId())
		}
		return installed, err
	}
}

func (a *api) transfers() transfer.Store { return transfer.Store{DB: a.db, Graphs: a.graphs} }

func (a *api) CopyThread(ctx context.Context, request *pb.CopyThreadRequest) (*pb.CopyThreadResponse, error) {
	if err := validate.Metadata(&request.Metadata); err != nil {
		return nil, err
	}
	target := newThread{
		namespace: namespaceOf(request),
		id:        cmp.Or(request.GetNewThreadId(), uuid.NewString()),
		copyKey:   cmp.Or(request.GetIdempotencyKey(), rand.Text()),
		metadata:  request.GetMetadata(),
	}
	thread, err := a.install(ctx, target, func(staged *transfer.Import) error {
		add := func(part *pb.ThreadPart) error { return staged.Add(ctx, part) }
		if request.GetWithholdSettings() {
			add = withholding(add)
		}
		return a.transfers().Export(ctx, target.namespace, request.GetThreadId(), request.GetFilter(), add)
	})
	if fault.Is(err, fault.AlreadyExists) {
		// If the request is a repeat, the thread is the copy that it made before.
		existing, _ := a.db.Thread(records.AddressOf(target.namespace, target.id)).Info(ctx)
		if draft.FindReceipt(existing, target.copyKey) != nil {
			return &pb.CopyThreadResponse{Thread: existing.GetInfo()}, nil
		}
	}
	return &pb.CopyThreadResponse{Thread: thread}, err
}

func (a *api) ExportThread(
	request *pb.ExportThreadRequest, stream grpc.ServerStreamingServer[pb.ExportThreadResponse],
) error {
	send := func(part *pb.ThreadPart) error { return stream.Send(&pb.ExportThreadResponse{Part: part}) }
	return a.transfers().Export(stream.Context(), namespaceOf(request), request.GetThreadId(), nil, withholding(send))
}

// withholding takes the runs' secrets out of each part before it is passed on.
func withholding(next func(*pb.ThreadPart) error) func(*pb.ThreadPart) error {
	return func(part *pb.ThreadPart) error {
		for _, record := range part.GetRecords() {
			if err := records.Withhold(record); err != nil {
				return err
			}
		}
		return next(part)
	}
}

func (a *api) ImportThread(stream grpc.ClientStreamingServer[pb.ImportThreadRequest, pb.ImportThreadResponse]) error {
	ctx := stream.Context()
	request, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	target := newThread{namespace: namespaceOf(request), id: request.GetPart().GetThreadId()}
	thread, err := a.install(ctx, target, func(staged *transfer.Import) (err error) {
		staged.Restore = request.GetRestore()
		for err == nil {
			err = staged.Add(ctx, request.GetPart())
			if err == nil {
				request, err = stream.Recv()
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return stream.SendAndClose(&pb.ImportThreadResponse{Thread: thread})
}
