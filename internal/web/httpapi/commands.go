package httpapi

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type command struct {
	ID     raw    `json:"id"`
	Method string `json:"method" jsonschema:"required"`
	Params dict   `json:"params"`
}

type commandReply struct {
	Type    string `json:"type" jsonschema:"enum=success,enum=error"`
	ID      raw    `json:"id"`
	Result  dict   `json:"result,omitempty"`
	Meta    dict   `json:"meta,omitempty"`
	Error   string `json:"error,omitempty"`
	Message string `json:"message,omitempty"`
}

func (b *command) success(result fields) commandReply {
	return commandReply{Type: "success", ID: b.ID, Result: encode(result)}
}

func (b *command) failure(code, message string) commandReply {
	return commandReply{Type: "error", ID: b.ID, Error: code, Message: message}
}

func (c *call) command(body *command) (commandReply, error) {
	var started *pb.Run
	var err error
	switch body.Method {
	case "":
		return commandReply{}, invalid("method is required")
	case "run.start":
		started, err = c.startByCommand(body.Params)
	case "input.respond":
		started, err = c.respond(body.Params)
	case "agent.getTree":
		return c.tree(body)
	case "subscription.subscribe", "subscription.unsubscribe", "subscription.reconnect":
		const advice = "a subscription belongs to one connection; to begin or resume one, POST to stream/events, " +
			"or send subscription.subscribe over its WebSocket"
		return body.failure("not_supported", advice), nil
	default:
		return body.failure("unknown_command", "the commands are run.start, input.respond and agent.getTree"), nil
	}
	if err != nil {
		return body.refused(err)
	}
	reply := body.success(fields{"run_id": started.GetId()})
	reply.Meta = encode(fields{"applied_through_seq": seqBefore(started)})
	return reply, nil
}

// refused gives the reply to a command that has failed, and the error too if the command is not at fault.
func (b *command) refused(err error) (commandReply, error) {
	status, message := statusOf(err)
	reply := b.failure("invalid_argument", message)
	if _, denied := errors.AsType[*hooks.Denied](err); denied {
		return reply, err
	}
	switch {
	case fault.Is(err, fault.InvalidResume) || fault.Is(err, fault.DeadlinePassed):
		reply.Error = "no_such_interrupt"
	case status == http.StatusNotFound && b.Method != "run.start":
		reply.Error = "no_such_run"
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return reply, err
	}
	return reply, nil
}

func (c *call) startForThread(body *runCreation) (*pb.Run, error) {
	body.StreamMode = nil
	body.StreamSubgraphs = true
	if err := body.check(); err != nil {
		return nil, err
	}
	return c.start(body, everyMode...)
}

// startByCommand takes the input for an answer if the thread is asking a question.
func (c *call) startByCommand(params dict) (*pb.Run, error) {
	body := &runCreation{}
	if err := decode("params", params, body); err != nil {
		return nil, err
	}
	body.IfNotExists = "create"
	if present(body.Input) && body.Command == nil && body.checkpointRef() == nil {
		t, err := c.findThread(c.threadID())
		var read *pb.GetStateResponse
		if t.GetStatus() == pb.ThreadStatus_THREAD_STATUS_PAUSED {
			read, err = c.Coordinator.GetState(c.ctx, &pb.GetStateRequest{
				Namespace: c.namespace,
				ThreadId:  c.threadID(),
			})
		}
		if err != nil && !fault.Is(err, fault.NotFound) {
			return nil, err
		}
		if len(read.GetState().GetInterrupts()) > 0 {
			body.Command = &runCommand{Resume: body.Input}
			body.Input = nil
		}
	}
	return c.startForThread(body)
}

type answer struct {
	InterruptID string `json:"interrupt_id"`
	Response    raw    `json:"response"`
}

func (c *call) respond(params dict) (*pb.Run, error) {
	var one answer
	var many struct {
		Responses []answer `json:"responses"`
	}
	body := &runCreation{Command: &runCommand{}}
	for _, into := range []any{&one, &many, body.Command} {
		if err := decode("params", params, into); err != nil {
			return nil, err
		}
	}
	settings := params.Keep(func(key string) bool { return key == "config" || key == "metadata" || key == "context" })
	if err := decode("params", settings, body); err != nil {
		return nil, err
	}
	if len(many.Responses) == 0 {
		many.Responses = []answer{one}
	}
	for _, given := range many.Responses {
		if given.InterruptID == "" {
			return nil, invalid("each response needs an interrupt_id")
		}
		member := jsontext.Member{Key: given.InterruptID, Value: encode(given.Response)}
		body.Command.answers = append(body.Command.answers, member)
	}
	t, err := c.findThread(c.threadID())
	if err != nil {
		return nil, err
	}
	if t.GetGraph() == "" {
		return nil, fault.New(fault.NotFound, "the thread has not run, so there is nothing to answer")
	}
	body.Command.Resume = nil
	body.AssistantID = t.GetGraph()
	// A run by gRPC, or from the console, may have moved the thread on to another graph.
	if metadata := dict(t.GetMetadata()); metadata.Text("graph_id") == t.GetGraph() {
		body.AssistantID = cmp.Or(metadata.Text("assistant_id"), t.GetGraph())
	}
	return c.startForThread(body)
}
