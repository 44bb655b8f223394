package cli

import (
	"context"

	"github.com/stepmesh/stepmesh/client"
)

//nolint:lll // a struct tag cannot be broken
type sendCommand struct {
	Name   string `arg:"" help:"The event's name."`
	Data   string `arg:"" optional:"" help:"What the wait returns: JSON, @FILE or -. Default null."`
	Thread string `placeholder:"ID" help:"The thread to give it to, which keeps it until a node waits for it."`
	Key    string `placeholder:"KEY" help:"The key that the wait has. Without --thread, all threads that wait for it now get the event."`
	ID     string `placeholder:"ID" help:"A thread drops a repeat with the same name and id."`
}

func (c *sendCommand) Run(ctx context.Context, s *session) error {
	if c.Thread == "" && c.Key == "" {
		return usagef("say whom the event is for, with --thread or --key")
	}
	data, err := s.readJSON("the event's data", c.Data)
	if err != nil {
		return err
	}
	event := client.Event{Name: c.Name, Thread: c.Thread, Key: c.Key, ID: c.ID, Data: optional(data)}
	receipts, err := s.mesh.SendEvent(ctx, event)
	if err != nil {
		return err
	}
	if len(receipts) == 0 {
		return notFoundf("no thread waits for the event %q with the key %q, so nobody got it; "+
			"to have a thread keep it, give --thread", c.Name, c.Key)
	}
	for _, receipt := range receipts {
		outcome := "was not waiting for the event, and keeps it"
		if receipt.GetRepeat() {
			outcome = "had got the event before, and has dropped this repeat"
		} else if receipt.GetAwaited() {
			outcome = "was waiting for the event, and has got it"
		}
		s.confirm(receipt, "Thread %s %s.", receipt.GetThreadId(), outcome)
	}
	return nil
}
