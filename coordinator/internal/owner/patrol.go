package owner

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/waits"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	firstPatrol   = 500 * time.Millisecond
	longestPatrol = 8 * time.Second
)

// patrolling looks at a run now and then, less often the longer nothing changes.
type patrolling struct {
	patrolTimer *timer
	patrolIn    time.Duration
	// moving says that a superstep has been merged since the last patrol.
	moving bool
}

// schedulePatrol makes sure that there will be a patrol, and soon if there is news.
func (r *run) schedulePatrol(news bool) {
	if r.patrolTimer != nil && (!news || r.patrolIn == firstPatrol) {
		return
	}
	r.a.timers.cancel(r.patrolTimer)
	if r.patrolIn = min(2*r.patrolIn, longestPatrol); news || r.patrolIn == 0 {
		r.patrolIn = firstPatrol
	}
	r.patrolTimer = r.a.timers.in(r.patrolIn, r.patrol)
}

func (r *run) progressed() {
	r.moving = true
	if waits := r.record.GetInfo().GetWaiting(); len(waits) > 0 && len(r.tasks) < 100 {
		r.report()
	}
}

func (r *run) patrol() {
	r.patrolTimer = nil
	r.republish(false)
	waits := r.report()
	r.moving = false
	switch {
	case len(waits) == 0 || waits[0].GetKind() != pb.WaitKind_WAIT_KIND_POOL:
	case r.edit != nil && r.patrolIn == longestPatrol:
		// An update has no run that could be seen waiting, or be cancelled.
		r.fail(fault.New(fault.Unavailable, "the update needs a router or a reducer, and pool %q has no worker for it", waits[0].GetPool()))
	case r.record.GetStartId() != 0 && len(r.claimed()) == 0:
		r.leaveRetiredVersion()
	}
}

// report brings the run's reasons for waiting up to date.
func (r *run) report() []*pb.Wait {
	waits := r.waits()
	info := r.record.GetInfo()
	if r.edit == nil && !slices.EqualFunc(waits, info.GetWaiting(), func(a, b *pb.Wait) bool { return proto.Equal(a, b) }) {
		info.Waiting, r.changed = waits, true
		announced := publicRun(r.record, r.a.threadID())
		r.a.afterCommit(func() { r.a.announce(announced) })
	}
	return waits
}

func (r *run) waits() []*pb.Wait {
	var found []*pb.Wait
	pools, slow := map[string]map[string]bool{}, map[string]bool{}
	for _, t := range r.tasks {
		f := t.frame
		if (t.phase == ready || t.phase == ticketed) && t.lane.queue.workers.Load() == 0 {
			if pools[t.lane.queue.Pool] == nil {
				pools[t.lane.queue.Pool] = map[string]bool{}
			}
			pools[t.lane.queue.Pool][t.runnerName()] = true
		} else if !r.moving && t.phase != sleeping && t.caller == nil && !t.helping && f.open < len(f.tasks) {
			slow[t.name] = true
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(pools)) {
		found = append(found, waits.NoWorker(r.record.GetInfo(), pool, slices.Sorted(maps.Keys(pools[pool]))))
	}
	if len(slow) > 0 {
		found = append(found, waits.SlowTasks(slices.Sorted(maps.Keys(slow))))
	}
	if len(r.sleepers) > 0 {
		found = append(found, waits.Asleep(time.Unix(0, r.wakesAt())))
	}
	return found
}

// leaveRetiredVersion moves a run that waits for workers who will not come back, or fails it.
func (r *run) leaveRetiredVersion() {
	a, info := r.a, r.record.GetInfo()
	g, err := a.resolve(info.GetGraph(), info.GetVersion())
	switch {
	case err != nil:
		r.fail(err)
	case g.Version == spec.Registered(info.GetVersion()) || r.rebuilding:
	case g.Spec.GetFactory():
		r.rebuilding = true
		r.build(g, func(shape *spec.Graph, err error) {
			r.rebuilding = false
			if err != nil {
				r.fail(err)
			} else if len(r.claimed()) == 0 {
				r.moveTo(shape)
			}
		})
	default:
		r.moveTo(g)
	}
}

func (r *run) moveTo(g *spec.Graph) {
	a, info := r.a, r.record.GetInfo()
	r.flush()
	if err := a.checkMove(g, "", a.head); err != nil {
		r.fail(err)
		return
	}
	a.keepShape(g)
	info.Version, a.touch("").Version, r.changed = g.Version, g.Version, true
	r.flush()
	r.forget(nil)
	a.info.Handover = &recordpb.Handover{}
	moved := a.newRun(r.record)
	a.run, moved.eventLog = moved, r.eventLog
	if err := moved.restore(); err != nil {
		moved.fail(err)
	}
}
