package thread

import (
	"context"
	"errors"

	"github.com/stepmesh/stepmesh/coordinator/internal/fleet"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Tickets travel during a commit of up to smallCommit bytes.
const smallCommit = 64 << 10

// outbox is what a cycle has gathered: the writes, and all that waits for them.
type outbox struct {
	writes []*pb.Mutation
	// urgent lets the writes through a full store.
	urgent      bool
	tickets     []ticket
	afterCommit []heldBack
	// replies answer callers: with nil after the commit, or with the reason why there will be none.
	replies []func(failed error)
	// runsChanged is for [Hooks.RunsChanged].
	runsChanged bool
}

type ticket struct {
	subject string
	body    *pb.Ticket
}

// heldBack is what one machine has to say after the commit.
type heldBack struct {
	machine.AfterCommit
	// run is nil unless they are a run's.
	run *runInfo
}

func (s *State) sendAtOnce(atOnce machine.AtOnce) {
	send(atOnce.Sends)
	for _, lookup := range atOnce.Lookups {
		handleOf(lookup.From).LookUp(lookup.Request, s.lookUp)
	}
}

// gather keeps a machine's effects for the commit. from is nil unless they are a run's.
func (s *State) gather(effects machine.Effects, from *runInfo) {
	s.outbox.addWrites(effects.Writes)
	if len(effects.Permits) > 0 {
		s.usesPermits = true
		s.services.Permits.Change(s.address, effects.Permits)
	}
	for _, t := range effects.Tickets {
		body := t.Message(s.services.Lease.ID, s.address.Key)
		s.outbox.tickets = append(s.outbox.tickets, ticket{subject: s.demand.Subject(t.Queue), body: body})
	}
	if !effects.AfterCommit.Empty() {
		s.outbox.afterCommit = append(s.outbox.afterCommit, heldBack{AfterCommit: effects.AfterCommit, run: from})
	}
}

func (o *outbox) addWrites(writes []*pb.Mutation) {
	if o.writes == nil {
		o.writes = writes
	} else {
		o.writes = append(o.writes, writes...)
	}
}

// hasNews reports whether anyone is to hear of the cycle.
func (o *outbox) hasNews() bool {
	return len(o.tickets) > 0 || len(o.afterCommit) > 0 || len(o.replies) > 0
}

// lookUp runs on a goroutine of its own, so it reads only what never changes.
func (s *State) lookUp(ctx context.Context, request *pb.Request) *pb.Reply {
	return s.services.LookUp(ctx, s.address.Namespace, request)
}

// ticketsMayGoEarly reports whether the commit is likely to be quick, and leaves the thread here.
func (s *State) ticketsMayGoEarly(owner string) bool {
	size := s.table.Gathered()
	return size > 0 && size <= smallCommit && owner == s.services.Lease.ID && s.services.Status.Stalled() == 0
}

func (s *State) publishTickets() {
	for _, t := range s.outbox.tickets {
		s.services.Tickets.Publish(t.subject, t.body)
	}
	clear(s.outbox.tickets)
	s.outbox.tickets = s.outbox.tickets[:0]
}

// releaseAnswers sends all that has waited for a commit which has gone through.
func (s *State) releaseAnswers() {
	for _, a := range s.outbox.afterCommit {
		send(a.Sends)
		if a.run != nil {
			s.announce(a.run, a.AfterCommit)
		}
	}
	for _, reply := range s.outbox.replies {
		reply(nil)
	}
	if tell := s.services.Hooks.RunsChanged; tell != nil && s.outbox.runsChanged {
		tell(s.address)
	}
	s.outbox.reset()
}

// announce tells readers, hooks and the observer what a run has done.
func (s *State) announce(r *runInfo, news machine.AfterCommit) {
	hooks := s.services.Hooks
	if len(news.Events) > 0 {
		s.readers.Deliver(r.id, news.Events)
	}
	for _, ended := range news.Stages {
		if hooks.StageEnded != nil {
			hooks.StageEnded(s.address.Namespace, ended.Graph, ended.Stage)
		}
	}
	end := news.End
	if end == nil {
		return
	}
	s.outbox.runsChanged = true
	r.observer.RunEnded(end.Run)
	s.readers.End(r.id, end.Event)
	if len(end.Factories) > 0 && hooks.RunEnded != nil {
		hooks.RunEnded(s.address.Namespace, end.Factories, &pb.RunEnded{Run: end.Run})
	}
}

// fail tells the workers and the callers that there will be no commit.
func (o *outbox) fail(reason error) {
	for _, a := range o.afterCommit {
		for _, unsent := range a.Sends {
			redirect(unsent.To, reason)
		}
	}
	for _, reply := range o.replies {
		reply(reason)
	}
	o.reset()
}

func (o *outbox) reset() {
	clear(o.afterCommit)
	o.afterCommit = o.afterCommit[:0]
	o.replies = nil
	o.runsChanged = false
	o.writes = nil
	o.urgent = false
}

// handleOf undoes the hiding of a handle's methods, which keeps a machine from sending.
func handleOf(handle machine.Handle) *fleet.Handle { return handle.(*fleet.Handle) }

func send(sends []machine.Send) {
	for _, s := range sends {
		handleOf(s.To).Send(s.Message)
	}
}

// redirect sends a worker to look for the thread's owner.
func redirect(handle machine.Handle, cause error) {
	owner := ""
	if moved, ok := errors.AsType[*Moved](cause); ok {
		owner = moved.Peer.GetId()
	}
	handleOf(handle).Redirect(owner)
}
