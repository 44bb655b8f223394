package campaign

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/test/chaos/internal/check"
	"github.com/stepmesh/stepmesh/test/chaos/internal/workload"
)

const (
	upgradeCallers = 24
	// sideBySide is how long the mesh works between two steps of the upgrade.
	sideBySide = 2 * time.Second
)

// playUnderUpgrade keeps a mesh of the released commit busy while it is upgraded. There are no other faults meanwhile.
func (c *campaign) playUnderUpgrade(ctx context.Context) error {
	if c.Released == "" {
		return nil
	}
	upgrading, done := context.WithCancel(ctx)
	played := make([][]check.Thread, upgradeCallers)
	var playing sync.WaitGroup
	for caller := range played {
		playing.Go(func() {
			all := scripts()
			for i := caller; upgrading.Err() == nil; i++ {
				thread := check.Thread{ID: fmt.Sprintf("upgrade-%d-%d", caller, i), Script: all[i%len(all)]}
				_ = c.play(ctx, &thread, workload.Style(caller)%workload.Styles) // the error is in the thread
				played[caller] = append(played[caller], thread)
			}
		})
	}
	rest := func() { rpc.Sleep(ctx, sideBySide) }
	rest()
	err := c.mesh.Upgrade(rest)
	done()
	playing.Wait()
	c.evidence.Threads = slices.Concat(played...)
	fmt.Fprintf(c.out, "%d threads ran during the upgrade from the released commit\n", len(c.evidence.Threads))
	return err
}
