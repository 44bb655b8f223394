package coordinator

import (
	"context"
	"errors"
	"runtime/debug"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/stepmesh/stepmesh/coordinator/internal/items"
	"github.com/stepmesh/stepmesh/coordinator/internal/permits"
	"github.com/stepmesh/stepmesh/coordinator/internal/schedules"
	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/coordinator/internal/view"
	"github.com/stepmesh/stepmesh/coordinator/internal/webhooks"
	"github.com/stepmesh/stepmesh/internal/base/lru"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/registry"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// api serves the RPCs. Reads go straight to the store, and writes to the thread's owner.
type api struct {
	pb.UnsafeCoordinatorServiceServer
	pb.UnsafeWorkerServiceServer
	pb.UnsafeHookServiceServer
	pb.UnsafePermitServiceServer
	c         *Coordinator
	db        *records.DB
	graphs    *registry.Registry
	items     *items.Store
	schedules *schedules.Store
	webhooks  *webhooks.Sender
	limits    *permits.Catalog
	peers     peers
	gate      budget.Gate
	// defaultShapes holds what factories have built from no settings.
	defaultShapes *lru.Cache[graphKey, defaultShape]
	// stopping ends when the coordinator is told to stop.
	stopping context.Context
}

func newAPI(stopping context.Context, c *Coordinator, db *records.DB) *api {
	itemOptions := items.Options{DB: db, MaxBytes: c.config.MaxBytes, Hooks: c.hooks, Log: c.config.Logger}
	a := &api{
		c:             c,
		db:            db,
		graphs:        registry.New(db),
		items:         items.New(itemOptions),
		peers:         peers{keys: c.keys},
		gate:          budget.NewGate(),
		defaultShapes: lru.New[graphKey, defaultShape](4 * maxSpecBytes),
		stopping:      stopping,
		limits:        permits.NewCatalog(db),
	}
	a.schedules = &schedules.Store{DB: db, Mesh: a, CheckRun: a.checkScheduledRun, Log: c.config.Logger}
	guard := webhooks.NewGuard(c.config.WebhookNetworks)
	a.webhooks = &webhooks.Sender{DB: db, Hooks: c.hooks, Guard: guard, Log: c.config.Logger}
	a.webhooks.Open(stopping)
	return a
}

// requireUpgrade refuses what a coordinator of format 1 would ignore, while there is one.
func (a *api) requireUpgrade(feature string) error {
	if !a.db.HasOlderReaders.Load() {
		return nil
	}
	return fault.New(fault.Unavailable, "%s cannot be used until every coordinator has been upgraded", feature)
}

type namespaced interface{ GetNamespace() string }

// namespaceOf returns the namespace of a request that has been checked.
func namespaceOf(request namespaced) string {
	namespace, _ := records.Namespace(request.GetNamespace())
	return namespace
}

// check refuses a bad namespace, and a bad thread id where one is needed.
func check(request any) error {
	if r, ok := request.(namespaced); ok {
		if _, err := records.Namespace(r.GetNamespace()); err != nil {
			return err
		}
	}
	r, namesThread := request.(interface{ GetThreadId() string })
	if !namesThread {
		return nil
	}
	switch request.(type) {
	case *pb.PutThreadRequest, *pb.GetGraphRequest, *pb.SendEventRequest, *pb.ListDeliveriesRequest:
		if r.GetThreadId() == "" {
			return nil
		}
	}
	return validate.ThreadID(r.GetThreadId())
}

func (a *api) guardCall(
	ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (_ any, err error) {
	defer a.contain(&err)
	if err := check(request); err != nil {
		return nil, err
	}
	return handle(ctx, request)
}

func (a *api) guardStream(
	server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler,
) (err error) {
	defer a.contain(&err)
	return handle(server, checkedStream{stream})
}

type checkedStream struct{ grpc.ServerStream }

func (s checkedStream) RecvMsg(request any) error {
	if err := s.ServerStream.RecvMsg(request); err != nil {
		return err
	}
	return check(request)
}

// contain keeps a panic to its own call, and gives every error a code.
func (a *api) contain(err *error) {
	if p := recover(); p != nil {
		a.c.config.Logger.Error("a call panicked", "panic", p, "trace", string(debug.Stack()))
		*err = fault.New(fault.Internal, "the coordinator failed on this call: %v", p)
	}
	if _, hasStatus := status.FromError(*err); !hasStatus && !errors.Is(*err, context.DeadlineExceeded) {
		*err = fault.From(fault.Of(*err))
	}
}

type threadRequest interface {
	namespaced
	GetThreadId() string
}

func (a *api) reader(request threadRequest) *view.Reader {
	return view.NewReader(a.db, a.graphs, namespaceOf(request), request.GetThreadId())
}

func (a *api) Work(stream grpc.BidiStreamingServer[pb.WorkRequest, pb.WorkResponse]) error {
	o, err := a.c.current(stream.Context())
	if err != nil {
		return err
	}
	return o.Work(stream)
}
