package nodeworker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/auth"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/worker"
	"github.com/stepmesh/stepmesh/internal/worker/hookhost"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var startedAt = time.Now()

// project is what the worker asks of the mesh around its graphs. That is nil if it has no hooks.
func (c Config) project(graphs []worker.Graph) (*pb.Project, error) {
	settings, err := storeSettings(c.Store)
	if err != nil {
		return nil, err
	}
	if c.Auth == nil && settings == nil {
		return nil, nil
	}
	if c.Auth != nil {
		if err := checkRules(c.Auth); err != nil {
			return nil, err
		}
	}
	project := &pb.Project{Auth: c.Auth != nil, Store: settings}
	for _, g := range graphs {
		project.Graphs = append(project.Graphs, g.Spec.Name)
	}
	return project, nil
}

func (w *Worker) newHookHost(id string, project *pb.Project, log *slog.Logger) *hookhost.Host {
	return hookhost.New(hookhost.Options{
		Offer: &pb.HookOffer{
			Namespace: w.config.Namespace,
			WorkerId:  id,
			Project:   project,
			StartedAt: timestamppb.New(startedAt),
		},
		Open: func(ctx context.Context, address string) (hookhost.Stream, error) {
			return w.link.OpenHooks(ctx, address)
		},
		Handle: func(ctx context.Context, call *pb.HookCall, _ func(*pb.HookResult) error) *pb.HookResult {
			result, err := w.answer(ctx, call)
			if err != nil {
				return failureOf(err)
			}
			return result
		},
		Log: log,
	})
}

func (w *Worker) answer(ctx context.Context, call *pb.HookCall) (_ *pb.HookResult, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	switch rules := w.config.Auth; {
	case call.GetAuthenticate() != nil && rules != nil:
		user, err := authenticate(ctx, rules, call.GetAuthenticate())
		return &pb.HookResult{Kind: &pb.HookResult_User{User: user}}, err
	case call.GetAuthorize() != nil && rules != nil:
		decisions, err := authorize(ctx, rules, call.GetAuthorize())
		return &pb.HookResult{Kind: &pb.HookResult_Decisions{Decisions: decisions}}, err
	case call.GetEmbed() != nil && w.config.Store.Index != nil:
		vectors, err := embed(ctx, w.config.Store.Index, call.GetEmbed())
		return &pb.HookResult{Kind: &pb.HookResult_Vectors{Vectors: vectors}}, err
	default:
		return nil, errors.New("the worker does not offer this hook")
	}
}

func failureOf(err error) *pb.HookResult {
	denial, denied := errors.AsType[*auth.Denial](err)
	if !denied {
		failure := &pb.Error{Code: fault.NodeFailed, Type: fmt.Sprintf("%T", err), Message: fault.Text(err.Error())}
		return &pb.HookResult{Kind: &pb.HookResult_Error{Error: failure}}
	}
	return &pb.HookResult{Kind: &pb.HookResult_Denial{Denial: &pb.Denial{
		Status:  uint32(denial.Status),
		Message: fault.Text(denial.Message),
		Headers: hookhost.WireHeaders(denial.Header),
	}}}
}

// runWithHooks offers the graphs only once the mesh goes by the project, so they are never unguarded.
// The hooks outlast the tasks, which may need them while they drain.
func (w *Worker) runWithHooks(ctx context.Context) error {
	hosting, stopHosting := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan error, 1)
	go func() { ended <- w.hooks.Run(hosting) }()
	var err error
	select {
	case refused := <-ended:
		stopHosting()
		return fmt.Errorf("the mesh refused the worker's project: %w", refused)
	case <-w.hooks.Accepted():
		err = w.core.Run(ctx)
	case <-ctx.Done():
	}
	w.hooks.Drain()
	stopHosting()
	<-ended
	return err
}
