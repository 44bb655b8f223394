package system

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestNoTaskUnderALimitIsLostWhenCoordinatorsRaceForItsThread(t *testing.T) {
	t.Parallel()
	m := startMesh(t, layout{coordinators: 3})
	m.must(m.client.SetLimit(m.ctx, client.Limit{Name: "one", Node: "b", Total: client.Allowance{Concurrency: 1}}))
	// A new arbiter hears of all permits again, which would hide a loss. So each coordinator leaves in turn.
	for _, leaving := range m.coordinators {
		m.handOverWaitingRuns(leaving)
	}
	m.requireNoTaskStartedTwice()
}

// handOverWaitingRuns has a caller for each run at both other coordinators, so that they race to take it over.
func (m *mesh) handOverWaitingRuns(leaving *service) {
	first := m.startHeld(leaving.name)
	owner := m.clientOf(leaving)
	var runs []*pb.Run
	for n := range 50 {
		request := client.Request{Graph: "chain", Thread: fmt.Sprint(leaving.name, "-", n), Input: trail{}}
		run, err := owner.Start(m.ctx, request)
		m.must(err)
		runs = append(runs, run)
	}
	ctx, cancel := context.WithTimeout(m.ctx, 2*time.Minute)
	defer cancel()
	var callers errgroup.Group
	others := slices.DeleteFunc(slices.Clone(m.coordinators), func(s *service) bool { return s == leaving })
	for _, staying := range others {
		caller := m.clientOf(staying)
		for _, run := range runs {
			callers.Go(func() error {
				_, err := client.Join[trail](ctx, caller, run.GetThreadId(), run.GetId())
				return err
			})
		}
	}
	m.awaitStarts(runs[len(runs)-1].GetThreadId(), "a", 1)

	m.must(leaving.Stop(time.Minute))
	m.restart(leaving)
	m.finish(first, "a", "b", "c")
	m.must(callers.Wait())
}
