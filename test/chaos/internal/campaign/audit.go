package campaign

import (
	"context"
	"fmt"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/test/chaos/internal/check"
)

// readBack fills in what the mesh holds of a thread.
func readBack(ctx context.Context, c *client.Client, thread *check.Thread) error {
	stored := &thread.Stored
	info, err := c.Thread(ctx, thread.ID)
	if err != nil {
		return err
	}
	stored.Status = info.GetStatus()
	stored.Runs = map[string]pb.RunStatus{}
	stored.Replays = map[string][]*pb.Event{}
	state, err := c.State(ctx, thread.ID, client.StateOptions{})
	if err != nil {
		return err
	}
	stored.Values = string(state.GetValues())
	for past, err := range c.History(ctx, thread.ID, client.HistoryOptions{}) {
		if err != nil {
			return err
		}
		stored.History = append(stored.History,
			fmt.Sprintf("%d %s %v %s", past.GetStep(), past.GetSource(), past.GetNext(), past.GetValues()))
	}
	for run, err := range c.Runs(ctx, thread.ID) {
		if err != nil {
			return err
		}
		stored.Runs[run.GetId()] = run.GetStatus()
	}
	for _, run := range thread.Told {
		id := run.Run.GetId()
		if len(run.Events) == 0 || run.Err != nil || stored.Runs[id] != run.Run.GetStatus() {
			continue
		}
		for event, err := range c.Watch(ctx, thread.ID, id, client.WatchOptions{Subgraphs: true}) {
			if err != nil {
				return err
			}
			stored.Replays[id] = append(stored.Replays[id], event)
		}
	}
	return nil
}
