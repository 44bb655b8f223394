package cli

import (
	"context"

	"github.com/stepmesh/stepmesh/client"
)

//nolint:lll // a struct tag cannot be broken
type streamFlags struct {
	Stream    []string `enum:"values,updates,messages,custom,tasks,checkpoints,debug" placeholder:"MODE" help:"The events to show: values, updates, messages, custom, tasks, checkpoints or debug. Default tasks,updates,messages,custom."`
	Subgraphs bool     `help:"Show the events of subgraphs too."`
}

func (f streamFlags) modes() []client.Mode {
	if len(f.Stream) == 0 {
		return []client.Mode{client.Tasks, client.Updates, client.Messages, client.Custom}
	}
	modes := make([]client.Mode, len(f.Stream))
	for i, name := range f.Stream {
		modes[i] = named[client.Mode](name)
	}
	return modes
}

type watchCommand struct {
	runArgs
	After uint64 `placeholder:"ID" help:"Show only what follows this event id."`
	streamFlags
}

func (c *watchCommand) Run(ctx context.Context, s *session) error {
	run, err := c.runID(ctx, s)
	if err != nil {
		return err
	}
	view := &runView{session: s, thread: c.Thread, modes: c.modes()}
	options := client.WatchOptions{After: c.After, Modes: view.modes, Subgraphs: c.Subgraphs}
	return view.follow(ctx, s.mesh.Watch(ctx, c.Thread, run, options))
}
