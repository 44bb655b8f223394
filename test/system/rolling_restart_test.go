package system

import (
	"context"
	"fmt"
	"iter"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestRollingRestartFailsNoRunAndRepeatsNoTask(t *testing.T) {
	t.Parallel()
	m := startMesh(t, layout{stores: 2, coordinators: 2, workers: 2})
	ctx, cancel := context.WithCancel(m.ctx)
	loading, stopLoad := context.WithCancel(ctx)
	var callers errgroup.Group
	defer func() {
		stopLoad()
		cancel()
		_ = callers.Wait()
	}()
	for caller := range 4 {
		callers.Go(func() error {
			for n := 0; loading.Err() == nil; n++ {
				request := client.Request{
					Graph:  "ticker",
					Thread: fmt.Sprint("load-", caller, "-", n),
					Input:  ticker{Limit: 3},
				}
				if err := checkTicks(client.Invoke[ticker](ctx, m.client, request)); err != nil {
					return fmt.Errorf("%s: %w", request.Thread, err)
				}
			}
			return nil
		})
	}
	callers.Go(func() error {
		request := client.Request{Graph: "ticker", Thread: "waiting", Input: ticker{}}
		return checkTicks(client.Invoke[ticker](ctx, m.client, request))
	})
	callers.Go(func() error {
		return checkTickStream(m.client.Stream(ctx, client.Request{
			Graph:  "ticker",
			Thread: "streamed",
			Input:  ticker{},
			Modes:  []client.Mode{client.Updates},
		}))
	})

	for _, s := range m.services() {
		m.awaitTicks("waiting")
		m.awaitTicks("streamed")
		m.must(s.Stop(time.Minute))
		m.restart(s)
	}
	m.awaitTicks("waiting")
	m.awaitTicks("streamed")
	stopLoad()
	m.openGate("waiting")
	m.openGate("streamed")
	m.must(callers.Wait())
	m.requireNoTaskStartedTwice()
}

// checkTickStream requires a ticker's updates to bring each tick once, in order, and then its end.
func checkTickStream(events iter.Seq2[*pb.Event, error]) error {
	ticks := 0
	for event, err := range events {
		switch {
		case err != nil:
			return err
		case event.GetKind() == pb.EventKind_EVENT_KIND_DATA:
			if want := fmt.Sprintf(`{"ticks":[%d]}`, ticks); string(event.GetData()) != want {
				return fmt.Errorf("the stream brought %s where %s was due", event.GetData(), want)
			}
			ticks++
		case event.GetKind() == pb.EventKind_EVENT_KIND_END:
			output, err := client.Decode[ticker](event.GetData())
			if err == nil && (ticks == 0 || len(output.Ticks) != ticks) {
				err = fmt.Errorf("the stream brought %d of %d ticks", ticks, len(output.Ticks))
			}
			return err
		}
	}
	return fmt.Errorf("the stream stopped after %d ticks, without its end", ticks)
}
