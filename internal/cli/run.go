package cli

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/client"
)

//nolint:lll // a struct tag cannot be broken
type runCommand struct {
	Graph        string `arg:"" help:"The graph's name."`
	Input        string `arg:"" optional:"" help:"JSON, @FILE, or - for standard input. Without it, a new thread starts from {} and --thread is continued."`
	InputFlag    string `name:"input" placeholder:"JSON" help:"The input, as a flag."`
	Thread       string `placeholder:"ID" help:"The thread to run on: any text. Default a new id."`
	Temporary    bool   `help:"Keep no thread. A pause then cannot be resumed."`
	KeepPause    bool   `help:"Stay queued while the thread is paused, so as to drop no question."`
	KeepSettings bool   `help:"Take the context and the other settings of the thread's last run."`
	runFlags
}

// runFlags belong to every command that starts a run.
//
//nolint:lll // a struct tag cannot be broken
type runFlags struct {
	Detach          bool     `help:"Return as soon as the run is stored."`
	Context         string   `placeholder:"JSON" help:"What nodes read with graph.RunContext."`
	Metadata        string   `placeholder:"JSON" help:"An object to keep with the run."`
	RecursionLimit  uint32   `placeholder:"N" help:"The most supersteps. Default the graph's own."`
	TokenBudget     uint64   `placeholder:"N" help:"Fail the run if it must go on after its models have used this many tokens."`
	MaxConcurrency  uint32   `placeholder:"N" help:"The most tasks at once, over all workers."`
	InterruptBefore []string `placeholder:"NODE" help:"Pause before these nodes, or * for all."`
	InterruptAfter  []string `placeholder:"NODE" help:"Pause after these nodes, or * for all."`
	OwnSettings     bool     `help:"When continuing, take no context, limits, breakpoints, timeouts, webhook or priority from the run before."`
	IfBusy          *string  `enum:"reject,enqueue,interrupt,rollback" placeholder:"STRATEGY" help:"If the thread has an active run: reject, enqueue, interrupt or rollback."`
	IdempotencyKey  string   `placeholder:"KEY" help:"A repeat with the same key, on the same thread, joins the first run."`
	waitingFlags
	streamFlags
}

func (c *runCommand) Run(ctx context.Context, s *session) error {
	switch {
	case c.Input != "" && c.InputFlag != "":
		return usagef("give the input as an argument or as --input, not both")
	case c.Temporary && c.Thread != "":
		return usagef("--temporary and --thread exclude each other")
	case c.IdempotencyKey != "" && c.Thread == "":
		return usagef("--idempotency-key needs --thread, since a key counts on one thread only")
	}
	input, err := s.readJSON("the input", cmp.Or(c.Input, c.InputFlag))
	if err != nil {
		return err
	}
	request, err := c.request(s)
	if err != nil {
		return err
	}
	if input == nil && c.Thread == "" {
		input = json.RawMessage("{}")
	}
	request.Graph = c.Graph
	request.Thread = c.Thread
	request.Input = optional(input)
	request.KeepPause = c.KeepPause
	request.KeepSettings = c.KeepSettings
	if c.Thread == "" && !c.Temporary {
		request.Thread = uuid.NewString()
	}
	return c.launch(ctx, s, request)
}

func (f *runFlags) request(s *session) (client.Request, error) {
	request := client.Request{
		RecursionLimit:  f.RecursionLimit,
		TokenBudget:     f.TokenBudget,
		MaxConcurrency:  f.MaxConcurrency,
		IdempotencyKey:  f.IdempotencyKey,
		InterruptBefore: f.InterruptBefore,
		InterruptAfter:  f.InterruptAfter,
		Subgraphs:       f.Subgraphs,
		OwnSettings:     f.OwnSettings,
	}
	// A detached run records every mode, unless told otherwise, for whoever watches it later.
	if !f.Detach || len(f.Stream) > 0 {
		request.Modes = f.modes()
	}
	if f.IfBusy != nil {
		request.IfBusy = named[client.Strategy](*f.IfBusy)
	}
	if err := f.addTo(&request, s); err != nil {
		return request, err
	}
	runContext, err := s.readJSON("--context", f.Context)
	if err != nil {
		return request, err
	}
	request.Context = optional(runContext)
	request.Metadata, err = s.readObject("--metadata", f.Metadata)
	return request, err
}

// launch starts a run and, unless it is detached, follows it to its end.
func (f *runFlags) launch(ctx context.Context, s *session, request client.Request) error {
	if !f.Detach {
		view := &runView{session: s, thread: request.Thread, modes: request.Modes}
		return view.follow(ctx, s.mesh.Stream(ctx, request))
	}
	run, err := s.mesh.Start(ctx, request)
	if err != nil {
		return err
	}
	s.printRun(run)
	s.suggest("Watch it with:", s.command("watch", []string{run.GetThreadId(), run.GetId()}))
	return nil
}
