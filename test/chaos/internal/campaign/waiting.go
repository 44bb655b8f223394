package campaign

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/stepmesh/stepmesh/test/chaos/internal/check"
	"github.com/stepmesh/stepmesh/test/chaos/internal/ledger"
	"github.com/stepmesh/stepmesh/test/chaos/internal/waiting"
)

// playAllUnderFaults has package waiting play beside the workload, for as long as the faults last.
func (c *campaign) playAllUnderFaults(ctx context.Context) error {
	if err := c.mesh.StartWaitingWorkers(); err != nil {
		return err
	}
	player := &waiting.Player{Client: c.mesh.Client, Patience: c.Patience}
	begun := make(chan struct{})
	over := make(chan struct{})
	var playing sync.WaitGroup
	var playErr, ledgerErr error
	playing.Go(func() { c.evidence.Waiting, playErr = player.Play(ctx, begun, over) })
	<-begun
	err := c.playUnderFaults(ctx)
	close(over)
	playing.Wait()
	c.evidence.Limited, ledgerErr = ledger.Read(c.mesh.WaitingDir())
	return errors.Join(err, playErr, ledgerErr)
}

func (c *campaign) describeWaiting(report *check.Report) {
	seen := c.evidence.Waiting
	ticks := 0
	for _, schedule := range seen.Schedules {
		ticks += len(schedule.Runs)
	}
	fmt.Fprintf(
		c.out,
		"%d threads were sent events; %d answers raced a deadline, which won %d; %d ticks; %d webhooks\n",
		len(seen.Inboxes),
		len(seen.Races),
		seen.Lapses,
		ticks,
		len(seen.Webhooks),
	)
	fmt.Fprintf(c.out, "%d task starts were under limits; at most %d ran at once where %d may\n",
		len(c.evidence.Limited.Executions), report.MostAtOnce, waiting.Concurrency)
}
