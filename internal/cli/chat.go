package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type chatCommand struct {
	Graph          string `arg:"" help:"A graph with a messages channel, such as an agent."`
	Thread         string `placeholder:"ID" help:"The thread to start or continue. Default a new id."`
	Context        string `placeholder:"JSON" help:"What nodes read with graph.RunContext."`
	RecursionLimit uint32 `placeholder:"N" help:"The most supersteps in a turn. Default the graph's own."`
	Subgraphs      bool   `help:"Show the messages of subgraphs and subagents too."`
}

// chat is a conversation on one thread.
type chat struct {
	*session
	// base is what the requests of all turns share.
	base client.Request
	keys *keyboard
	view *transcript
	// pending is the thread's state while it has tasks left.
	pending *pb.State
	// outcome is how the command ends if the input does.
	outcome error
	// started is set once the thread exists.
	started bool
}

func (c *chatCommand) Run(ctx context.Context, s *session) error {
	if c.Context == "-" {
		return usagef("--context cannot come from standard input, which the chat reads")
	}
	runContext, err := s.readJSON("--context", c.Context)
	if err != nil {
		return err
	}
	talk := &chat{session: s, view: newTranscript(s), base: client.Request{
		Graph:          c.Graph,
		Thread:         cmp.Or(c.Thread, uuid.NewString()),
		Context:        optional(runContext),
		RecursionLimit: c.RecursionLimit,
		Modes:          []client.Mode{client.Messages, client.Custom},
		Subgraphs:      c.Subgraphs,
		IfBusy:         client.Reject,
	}}
	active, err := talk.open(ctx)
	if err != nil {
		return err
	}
	// From here on, Ctrl-C ends a turn and not the command.
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM)
	defer stop()
	talk.keys = newKeyboard(s, os.Stdin)
	err = talk.converse(ctx, active)
	s.out.endLine()
	if talk.started {
		s.suggest("Continue this chat with:", s.command("chat", []string{c.Graph}, c.flagsToRepeat(talk.base)...))
	}
	if errors.Is(err, io.EOF) {
		err = talk.outcome
	}
	code := s.report(ctx, err)
	if code != 0 {
		return exitCode(code)
	}
	return nil
}

// open shows where the thread stands, and returns its active run if it has one.
func (c *chat) open(ctx context.Context) (active string, err error) {
	spec, err := c.mesh.Spec(ctx, c.base.Graph, "")
	if err != nil {
		return "", err
	}
	isMessages := func(channel *pb.ChannelSpec) bool { return channel.GetName() == "messages" }
	if !slices.ContainsFunc(spec.GetChannels(), isMessages) {
		return "", usagef("graph %q has no channel `messages` to chat on; use `stepmesh run`", c.base.Graph)
	}
	thread, err := c.mesh.Thread(ctx, c.base.Thread)
	c.started = err == nil
	switch {
	case err != nil && client.Code(err) != fault.NotFound:
		return "", err
	case thread.GetGraph() != "" && thread.GetGraph() != c.base.Graph:
		return "", usagef("thread %q belongs to graph %q", c.base.Thread, thread.GetGraph())
	}
	c.note("Chatting with %s on thread %s. Ctrl-C stops a reply; Ctrl-D or /quit leaves.", c.base.Graph, c.base.Thread)
	if !c.started {
		return "", nil
	}
	state, err := c.refresh(ctx)
	c.view.recall(gjson.GetBytes(state.GetValues(), "messages").Array())
	if thread.GetStatus() == pb.ThreadStatus_THREAD_STATUS_BUSY {
		active = thread.GetRunId()
	}
	return active, err
}

func (c *chat) refresh(ctx context.Context) (*pb.State, error) {
	state, err := c.mesh.State(ctx, c.base.Thread, client.StateOptions{})
	c.pending = nil
	if len(state.GetNext())+len(state.GetInterrupts()) > 0 {
		c.pending = state
	}
	return state, err
}

func (c *chat) converse(ctx context.Context, active string) error {
	if active != "" {
		c.note("Joining the thread's active run.")
		options := client.WatchOptions{Modes: c.base.Modes, Subgraphs: c.base.Subgraphs}
		err := c.follow(ctx, func(ctx context.Context) iter.Seq2[*pb.Event, error] {
			return c.mesh.Watch(ctx, c.base.Thread, active, options)
		})
		if err != nil {
			return err
		}
	}
	for c.out.err == nil {
		request, err := c.nextRequest(ctx)
		if err == nil {
			err = c.follow(ctx, func(ctx context.Context) iter.Seq2[*pb.Event, error] {
				return c.mesh.Stream(ctx, request)
			})
		}
		if err != nil {
			return err
		}
	}
	return c.out.err
}

// nextRequest asks for the answers that the thread waits for, or else for a message.
func (c *chat) nextRequest(ctx context.Context) (request client.Request, err error) {
	request = c.base
	if questions := c.pending.GetInterrupts(); len(questions) > 0 {
		c.outcome = exitPaused
		request.IfUnchanged = c.pending.GetStamp()
		request.Answers = map[string]any{}
		for _, question := range questions {
			request.Answers[question.GetId()], err = c.answer(ctx, question)
			if err != nil {
				return request, err
			}
		}
		return request, nil
	}
	if c.pending != nil {
		advice := "Type /continue to go on, or a new message."
		if errors.Is(c.outcome, exitFailed) {
			advice = "Type /continue to try the same again, or a new message to move on."
		}
		c.note("The thread stopped before %s. %s", countRepeats(c.pending.GetNext()), advice)
	}
	for {
		line, err := c.keys.ask(ctx, "you> ")
		switch command := strings.TrimSpace(line); {
		case err != nil:
			return request, err
		case command == "/continue" && c.pending != nil:
			request.IfUnchanged = c.pending.GetStamp()
			return request, nil
		case command == "/continue":
			c.note("There is nothing to continue.")
		case command != "":
			request.Input = map[string]any{"messages": []graph.Message{{Role: "user", Content: line}}}
			return request, nil
		}
	}
}

// follow shows a run to its end. The first Ctrl-C cancels it, and a second leaves without waiting.
// It returns only the errors that end the chat.
func (c *chat) follow(ctx context.Context, events func(context.Context) iter.Seq2[*pb.Event, error]) error {
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	accepted := make(chan string, 1)
	go c.keys.onInterrupt(ctx, leave, func() {
		select {
		case run := <-accepted:
			_, _ = c.mesh.Cancel(ctx, c.base.Thread, run) // the stream tells what came of it
		case <-ctx.Done():
		}
	})
	for event, err := range events(ctx) {
		if event == nil {
			return c.refused(ctx, err)
		}
		c.view.show(event)
		if event.GetKind() == pb.EventKind_EVENT_KIND_RUN && len(accepted) == 0 {
			c.started = true
			accepted <- event.GetRun().GetId()
		}
		if event.GetKind() == pb.EventKind_EVENT_KIND_END {
			return c.ended(ctx, event.GetRun())
		}
	}
	return context.Cause(ctx)
}

func (c *chat) ended(ctx context.Context, run *pb.Run) error {
	switch run.GetStatus() {
	case pb.RunStatus_RUN_STATUS_SUCCEEDED:
		c.outcome = nil
		c.pending = nil
		return nil
	case pb.RunStatus_RUN_STATUS_PAUSED:
		c.outcome = exitPaused
	case pb.RunStatus_RUN_STATUS_FAILED:
		c.outcome = exitFailed
		c.printError(run.GetError())
	default:
		c.outcome = exitFailed
		c.note("The reply was stopped.")
	}
	_, err := c.refresh(ctx)
	return err
}

// refused lets the user try again after input that the mesh would not take.
func (c *chat) refused(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return exitInterrupted
	}
	mendable := []pb.ErrorCode{
		fault.InvalidResume, fault.ThreadBusy, fault.LimitExceeded, fault.EmptyInput, fault.DeadlinePassed,
		fault.Stale,
	}
	if !slices.Contains(mendable, client.Code(err)) {
		return err
	}
	c.outcome = exitCode(c.report(ctx, err))
	if !c.started && client.Code(err) != fault.DeadlinePassed {
		return nil
	}
	_, err = c.refresh(ctx)
	return err
}

// flagsToRepeat are those that a later chat needs, since new input takes no settings from the run before.
func (c *chatCommand) flagsToRepeat(request client.Request) (flags []string) {
	if c.Context == "-" {
		flags = append(flags, fmt.Sprintf("--context=%s", request.Context))
	} else if c.Context != "" {
		flags = append(flags, "--context="+c.Context)
	}
	if c.RecursionLimit != 0 {
		flags = append(flags, fmt.Sprintf("--recursion-limit=%d", c.RecursionLimit))
	}
	return append(flags, "--thread="+request.Thread)
}
