package permits

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const period = 10 * time.Second

var testLimits = map[string]*pb.Limit{
	"wide": {Total: &pb.Allowance{Concurrency: 5}, PerKey: &pb.Allowance{Concurrency: 2}},
	"slow": {Total: &pb.Allowance{Rate: 4, Per: durationpb.New(period)}},
}

// world is one desk's tasks, and the table that its arbiters write to.
type world struct {
	*testing.T
	random *rand.Rand
	now    time.Time
	ledger *ledger
	table  map[string][]byte
	tasks  []*pb.Permit
	starts []time.Time
}

// newArbiter starts from the table, and is told all permits as a desk would tell it.
func (w *world) newArbiter() {
	w.ledger = &ledger{
		limitOf:      func(_, name string) *pb.Limit { return testLimits[name] },
		newID:        w.random.Uint64,
		abandonedFor: time.Second,
	}
	w.ledger.open()
	var held []*recordpb.HeldPermit
	var starts []*recordpb.Start
	for key, value := range w.table {
		entry := &pb.Entry{Key: []byte(key), Value: value}
		if key < records.Starts {
			record, _ := records.Decode[recordpb.HeldPermit](entry)
			held = append(held, record)
		} else {
			record, _ := records.Decode[recordpb.Start](entry)
			starts = append(starts, record)
		}
	}
	w.ledger.restore(held, starts)
	w.ledger.expectList(w.now, "desk")
	for _, task := range w.tasks {
		w.ledger.apply(w.now, "desk", task)
	}
	w.ledger.endUnlisted(w.now, "desk")
	w.ledger.expectList(w.now, "rival")
	w.ledger.endUnlisted(w.now, "rival")
}

func (w *world) settle() {
	w.ledger.forgetStarts(w.now)
	w.ledger.grant(commitGrants)
	for _, write := range w.ledger.writes {
		for key := range w.table {
			if key >= string(write.GetKey()) && key < string(write.GetEnd()) {
				delete(w.table, key)
			}
		}
		if write.GetValue() != nil {
			w.table[string(write.GetKey())] = write.GetValue()
		}
	}
	w.ledger.writes = nil
	for _, grant := range w.ledger.grants["desk"] {
		i := slices.IndexFunc(w.tasks, func(p *pb.Permit) bool { return p.GetId() == grant.GetId() })
		if i >= 0 && w.tasks[i].GetPhase() == wanted {
			w.tasks[i] = inPhase(w.tasks[i], granted)
		}
	}
	clear(w.ledger.grants)
}

func uses(p *pb.Permit, limit string) bool {
	return slices.ContainsFunc(p.GetUses(), func(use *pb.LimitUse) bool { return use.GetLimit() == limit })
}

func (w *world) want(serial int) {
	all := []*pb.LimitUse{{Limit: "wide", Key: fmt.Sprint(w.random.IntN(4))}, {Limit: "slow"}}
	chosen := [][]*pb.LimitUse{all, all[:1], all[:1], all[1:]}[w.random.IntN(4)]
	task := &pb.Permit{Id: fmt.Sprint(serial), Phase: wanted, Uses: chosen, Priority: w.random.Int32N(2)}
	w.tasks = append(w.tasks, task)
	w.ledger.apply(w.now, "desk", task)
}

// advance starts a task that has its permit, and ends any other.
func (w *world) advance(i int) {
	task := inPhase(w.tasks[i], ended)
	if w.tasks[i].GetPhase() == granted {
		task.Phase = started
		w.tasks[i] = task
	} else {
		w.tasks = slices.Delete(w.tasks, i, i+1)
	}
	if task.GetPhase() == started && uses(task, "slow") {
		w.starts = append(w.starts, w.now)
	}
	w.ledger.apply(w.now, "desk", task)
}

// contend has another coordinator take itself for the owner of a task, and then find out that it is not.
func (w *world) contend(i int) {
	rival := inPhase(w.tasks[i], []pb.PermitPhase{wanted, w.tasks[i].GetPhase()}[w.random.IntN(2)])
	rival.Serial = w.random.Uint64()
	w.ledger.apply(w.now, "rival", rival)
	w.settle()
	w.ledger.apply(w.now, "rival", inPhase(rival, ended))
}

func (w *world) check() {
	byKey := map[string]int{}
	total := 0
	for _, task := range w.tasks {
		if task.GetPhase() != wanted && uses(task, "wide") {
			byKey[task.GetUses()[0].GetKey()]++
			total++
		}
	}
	for _, task := range w.tasks {
		key := task.GetUses()[0].GetKey()
		if total > 5 || byKey[key] > 2 {
			w.Fatalf("%d tasks have permits, by key %v", total, byKey)
		}
		if task.GetPhase() == wanted && !uses(task, "slow") && total < 5 && byKey[key] < 2 {
			w.Fatalf("task %s waits, and there is room for it", task.GetId())
		}
	}
	if n := len(w.starts); n > 4 && w.starts[n-1].Sub(w.starts[n-5]) < period {
		w.Fatalf("five tasks have started since %v", w.starts[n-5])
	}
}

func TestLimitsHoldThroughChangesOfArbiterAndRivalOwners(t *testing.T) {
	for seed := range uint64(50) {
		w := newWorld(t, seed)
		for step := range 400 {
			if len(w.tasks) == 0 || w.random.IntN(5) < 2 {
				w.want(step)
			} else {
				w.advance(w.random.IntN(len(w.tasks)))
			}
			if len(w.tasks) > 0 && w.random.IntN(10) == 0 {
				w.contend(w.random.IntN(len(w.tasks)))
			}
			// An arbiter may die before it has stored what it last heard.
			if w.random.IntN(30) == 0 {
				w.newArbiter()
			}
			w.now = w.now.Add(time.Duration(w.random.IntN(500)) * time.Millisecond)
			w.settle()
			w.check()
		}
		if len(w.starts) == 0 {
			t.Fatalf("seed %d: no task has started under the rate", seed)
		}
		for len(w.tasks) > 0 {
			w.advance(0)
		}
		w.now = w.now.Add(period)
		w.settle()
		if left := len(w.table) + len(w.ledger.counters) + len(w.ledger.entries) + len(w.ledger.lanes); left > 0 {
			t.Fatalf("seed %d: %d records and counters are left", seed, left)
		}
	}
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{T: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1, 0), table: map[string][]byte{}}
	w.newArbiter()
	return w
}

// report is of tasks that share a key, two of which may run at once.
func (w *world) report(owner string, phase pb.PermitPhase, ids ...string) {
	for _, id := range ids {
		w.ledger.apply(w.now, owner, &pb.Permit{Id: id, Phase: phase, Uses: []*pb.LimitUse{{Limit: "wide", Key: "k"}}})
	}
}

func (w *world) expectGrants(when string, want int) {
	w.Helper()
	if got := w.ledger.grant(10); got != want {
		w.Errorf("%s, %d permits were granted, not %d", when, got, want)
	}
}

func onlyDeskLives(owner string) bool { return owner == "desk" }

func TestATaskCountsForAWhileAfterItsOwnerHasGone(t *testing.T) {
	w := newWorld(t, 1)
	w.report("dead", started, "attaches", "lost")
	w.report("desk", wanted, "first", "second")
	w.ledger.review(w.now, onlyDeskLives)
	w.report("desk", started, "attaches")
	w.report("dead", ended, "attaches")
	w.expectGrants("at once", 0)
	w.ledger.review(w.now.Add(time.Second), onlyDeskLives)
	w.expectGrants("a second later", 1)
}

// Two coordinators may load a thread at once. Both ask for its permits, and then one's commit is refused.
func TestTheLoserOfATakeoverLeavesTheWinnersPermitsAlone(t *testing.T) {
	w := newWorld(t, 1)
	w.report("desk", started, "a", "b")
	w.report("desk", wanted, "c", "d")
	w.report("rival", wanted, "a", "b", "c", "d")
	w.expectGrants("while two tasks run", 0)
	w.report("rival", ended, "a", "b", "c", "d")
	w.expectGrants("once the loser has let go", 0)
	w.report("desk", ended, "a", "b")
	w.expectGrants("once they have ended", 2)
}

func TestATaskThatHasChangedOwnerCountsOnceWhicheverIsHeardFirst(t *testing.T) {
	for name, leave := range map[string]func(*world){
		"hands over": func(w *world) { w.report("old", abandoned, "a", "b") },
		"dies":       func(w *world) { w.ledger.review(w.now, onlyDeskLives) },
	} {
		for leavesAt := range 3 {
			w := newWorld(t, 1)
			w.report("old", started, "a", "b")
			w.report("desk", wanted, "c", "d")
			steps := []func(*world){
				func(w *world) { w.report("desk", started, "a", "b") },
				func(w *world) { w.report("desk", ended, "a") },
			}
			for _, step := range slices.Insert(steps, leavesAt, leave) {
				step(w)
				if running, _ := w.ledger.tasksUnder("", "wide"); running > 2 {
					t.Errorf("%d of two tasks are shown as running", running)
				}
			}
			w.expectGrants(fmt.Sprintf("when the old owner %s at step %d", name, leavesAt), 1)
		}
	}
}

// The task's worker attached to the loser first, but the loser's desk was the slower.
func TestATaskStillCountsInAHandoverAfterALoserHasReportedItRunning(t *testing.T) {
	w := newWorld(t, 1)
	w.report("desk", started, "a", "b")
	w.report("rival", started, "a", "b")
	w.report("rival", abandoned, "a", "b")
	w.now = w.now.Add(time.Minute)
	w.ledger.review(w.now, onlyDeskLives)
	w.report("desk", abandoned, "a", "b")
	w.report("next", wanted, "c")
	w.expectGrants("before the workers have attached again", 0)
}
