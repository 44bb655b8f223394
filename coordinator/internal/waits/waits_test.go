package waits

import (
	"slices"
	"testing"
	"time"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestEveryKindHasOneRow(t *testing.T) {
	rows := map[pb.WaitKind]int{}
	for _, k := range kinds {
		if k.heading == "" {
			t.Errorf("%s has no heading", k.id)
		}
		rows[k.id]++
	}
	for number, name := range pb.WaitKind_name {
		if id := pb.WaitKind(number); id != pb.WaitKind_WAIT_KIND_UNSPECIFIED && rows[id] != 1 {
			t.Errorf("%s has %d rows in kinds", name, rows[id])
		}
	}
}

func TestTheLongestWaitStandsForItsKindAndPool(t *testing.T) {
	now := time.Unix(1000, 0)
	backlog := func(name, pool string, waited time.Duration) Task {
		return Task{Kind: pb.WaitKind_WAIT_KIND_BACKLOG, Name: name, Pool: pool, Since: now.Add(-waited)}
	}
	tasks := []Task{
		backlog("new", "gpu", time.Second),
		backlog("old", "gpu", time.Minute),
		backlog("other", "cpu", 1234*time.Millisecond),
		{Kind: pb.WaitKind_WAIT_KIND_RETRY, Name: "flaky", Since: now.Add(time.Hour), Failures: 2, LastFailure: "boom"},
	}
	var got []string
	for _, wait := range OfTasks(now, tasks) {
		got = append(got, wait.GetDetail())
	}
	want := []string{
		`attempt 3 of "flaky" starts in 1h0m0s; the last one ended with: boom`,
		`"other" has waited 1.2s for a free slot in pool "cpu"`,
		`"old" has waited 1m0s for a free slot in pool "gpu" (and 1 more like it)`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAResponseSaysHowToShowEachWait(t *testing.T) {
	timer := asleep(time.Unix(0, 0))
	failure := Failure(nil)
	Response(&pb.Thread{Id: "order-17"}, timer, failure)
	if timer.GetHeading() != "Sleeping" || !timer.GetRoutine() || len(timer.GetCommand()) > 0 {
		t.Errorf("a timer: %v", timer)
	}
	if failure.GetRoutine() || !slices.Equal(failure.GetCommand(), []string{"resume", "order-17"}) {
		t.Errorf("a failure: %v", failure)
	}
	if failure.GetUrgency() <= timer.GetUrgency() {
		t.Errorf("a failure has urgency %d, and a timer %d", failure.GetUrgency(), timer.GetUrgency())
	}
}
