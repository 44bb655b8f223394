package hooks

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/stepmesh/stepmesh/internal/hooks/project"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// arrivalWithin is how long a call waits when no worker offers its hook. It covers a worker that is
// reconnecting, and a coordinator that the workers have yet to hear of.
const arrivalWithin = 3 * time.Second

// repeatIn gives a gateway time to withdraw a worker that it has lost.
const repeatIn = 20 * time.Millisecond

// hook is a kind of call.
type hook struct {
	// purpose completes "no worker is up to …".
	purpose string
	// deadline bounds the wait for a slot and for the first result, together.
	deadline time.Duration
	// repeatable calls go to another worker if theirs goes away.
	repeatable bool
}

var (
	authenticating = &hook{purpose: "authenticate users", deadline: 10 * time.Second, repeatable: true}
	authorizing    = &hook{purpose: "authenticate and authorise requests", deadline: 10 * time.Second, repeatable: true}
	describing     = &hook{purpose: "describe the graph", deadline: 30 * time.Second, repeatable: true}
	embedding      = &hook{purpose: "embed text for the store", deadline: time.Minute, repeatable: true}
	serving        = &hook{purpose: "serve the project's routes", deadline: 10 * time.Minute}
)

// Denied is a hook's word that an end user may not do something.
type Denied struct{ *pb.Denial }

func (d *Denied) Error() string { return d.GetMessage() }

// start makes a call, and waits for its first result. If there is no error, close the call.
func (h *Hub) start(
	ctx context.Context, namespace string, kind *hook, suits func(*pb.HookOffer) bool, message *pb.HookCall,
) (*Call, *pb.HookResult, error) {
	late := fault.New(fault.Unavailable, "no worker answered within %s, when asked to %s", kind.deadline, kind.purpose)
	ctx, cancel := context.WithTimeoutCause(ctx, kind.deadline, late)
	defer cancel()
	var call *Call
	var result *pb.HookResult
	err := rpc.Retry(ctx, backoff.NewConstantBackOff(repeatIn), func() error {
		worker, err := h.awaitSlot(ctx, namespace, kind, suits)
		if err != nil {
			return backoff.Permanent(err)
		}
		call = worker.Start(message, func() { h.update(func() { worker.open[kind]-- }) })
		result, err = call.Next(ctx)
		if err == nil {
			err = h.failureIn(result, namespace, kind, worker)
		}
		if err == nil {
			return nil
		}
		call.Close()
		if kind.mayRepeat(result, err) {
			return err
		}
		return backoff.Permanent(err)
	})
	if err != nil {
		return nil, nil, err
	}
	return call, result, nil
}

// mayRepeat reports whether a call that has failed can go to another worker. result may be nil.
func (k *hook) mayRepeat(result *pb.HookResult, err error) bool {
	// A gateway reports in a result that its worker has gone.
	lost := errors.Is(err, errGone) || result.GetError().GetCode() == fault.Unavailable
	neverBegan := result.GetError().GetType() == "starting"
	return lost && (k.repeatable || neverBegan)
}

func (h *Hub) awaitSlot(
	ctx context.Context, namespace string, kind *hook, suits func(*pb.HookOffer) bool,
) (*host, error) {
	giveUpAt := time.Now().Add(arrivalWithin)
	for {
		found := h.takeSlot(namespace, kind, suits)
		if found.host != nil {
			return found.host, nil
		}
		var absent <-chan time.Time
		if !found.offered {
			absent = time.After(time.Until(giveUpAt))
		}
		select {
		case <-found.changed:
		case <-absent:
			return nil, fault.New(fault.Unavailable,
				"no worker is up to %s; `stepmesh project` shows what the namespace needs", kind.purpose)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// failureIn turns a denial or a failure into an error. A failure's text may hold secrets, so it goes
// to the log, and the error says only what the worker has marked as fit for end users.
func (h *Hub) failureIn(result *pb.HookResult, namespace string, kind *hook, worker *host) error {
	if denial := result.GetDenial(); denial != nil {
		return &Denied{denial}
	}
	failure := result.GetError()
	if failure == nil {
		return nil
	}
	if failure.GetCode() == fault.Unavailable {
		return fault.New(fault.Unavailable, "the worker that was asked to %s is starting, or has gone", kind.purpose)
	}
	h.log.Warn("a hook failed", "namespace", namespace, "worker", worker.offer.GetWorkerId(), "hook", kind.purpose,
		"type", failure.GetType(), "error", failure.GetMessage())
	if public := failure.GetPublicMessage(); public != "" {
		return fault.New(fault.Internal, "the project failed to %s: %.2000s", kind.purpose, public)
	}
	return fault.New(fault.Internal, "the project failed to %s; the coordinator's log says why", kind.purpose)
}

// ask is start for a call with one result.
func (h *Hub) ask(
	ctx context.Context, namespace string, kind *hook, suits func(*pb.HookOffer) bool, message *pb.HookCall,
) (*pb.HookResult, error) {
	call, result, err := h.start(ctx, namespace, kind, suits, message)
	if err == nil {
		call.Close()
	}
	return result, err
}

func wrongResult(kind *hook) error {
	return fault.New(fault.Internal, "the worker that was asked to %s sent a result of the wrong kind", kind.purpose)
}

// Authenticate says whose a request is. The error is a *Denied if it is a stranger's.
func (h *Hub) Authenticate(
	ctx context.Context, namespace string, settings *project.Settings, request *pb.HttpRequest,
) (*pb.User, error) {
	call := &pb.HookCall{Kind: &pb.HookCall_Authenticate{Authenticate: request}}
	result, err := h.ask(ctx, namespace, authenticating, settings.Authenticates, call)
	if err == nil && result.GetUser().GetIdentity() == "" {
		return nil, wrongResult(authenticating)
	}
	return result.GetUser(), err
}

// Authorize gives one decision for each operation, and the user if the request asks who that is. The
// error is a *Denied for a stranger, or if any operation is forbidden.
func (h *Hub) Authorize(
	ctx context.Context, namespace string, settings *project.Settings, request *pb.Authorize,
) (*pb.Decisions, error) {
	call := &pb.HookCall{Kind: &pb.HookCall_Authorize{Authorize: request}}
	result, err := h.ask(ctx, namespace, authorizing, settings.Authenticates, call)
	if err != nil {
		return nil, err
	}
	answer := result.GetDecisions()
	nameless := request.GetRequest() != nil && answer.GetUser().GetIdentity() == ""
	if nameless || len(answer.GetDecisions()) != len(request.GetOperations()) {
		return nil, wrongResult(authorizing)
	}
	return answer, nil
}

func describes(graph string) func(*pb.HookOffer) bool {
	return func(offer *pb.HookOffer) bool {
		return offer.GetDescribes() && slices.Contains(offer.GetProject().GetGraphs(), graph)
	}
}

// CanDescribe reports whether a worker that describes a graph is connected.
func (h *Hub) CanDescribe(namespace, graph string) bool {
	return slices.ContainsFunc(h.Offers(namespace), describes(graph))
}

// Describe asks one of a graph's workers about it.
func (h *Hub) Describe(ctx context.Context, namespace string, request *pb.Describe) (*pb.HookResult, error) {
	call := &pb.HookCall{Kind: &pb.HookCall_Describe{Describe: request}}
	return h.ask(ctx, namespace, describing, describes(request.GetGraph()), call)
}

// Embed gives one vector for each text, by the index in the settings.
func (h *Hub) Embed(
	ctx context.Context, namespace string, settings *project.Settings, request *pb.Embed,
) ([][]byte, error) {
	call := &pb.HookCall{Kind: &pb.HookCall_Embed{Embed: request}}
	result, err := h.ask(ctx, namespace, embedding, settings.Embeds, call)
	vectors := result.GetVectors().GetVectors()
	if err == nil && len(vectors) != len(request.GetTexts()) {
		return nil, wrongResult(embedding)
	}
	return vectors, err
}

// RunEnded tells every worker of the graphs that a run has used. It does not block.
func (h *Hub) RunEnded(namespace string, graphs []string, ended *pb.RunEnded) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, worker := range h.hosts[namespace] {
		if slices.ContainsFunc(graphs, func(graph string) bool { return describes(graph)(worker.offer) }) {
			worker.Start(&pb.HookCall{Kind: &pb.HookCall_RunEnded{RunEnded: ended}}, func() {})
		}
	}
}
