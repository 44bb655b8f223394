package run

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/dispatch"
	"github.com/stepmesh/stepmesh/coordinator/internal/draft"
	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var storyBegins = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// story stands in for the thread's loop. Its time moves only when it is told to, its random numbers are seeded, and
// what it commits is kept in a map.
type story struct {
	t      *testing.T
	now    time.Time
	random *rand.Rand
	limits *limits.Limits
	graph  *spec.Graph
	tool   *pb.ToolSpec

	committed *records.DB
	draft     *draft.Thread
	run       *Run
	// endSeen is the run whose last effects have been taken.
	endSeen *Run
	// pending holds the effects that wait for the commit.
	pending machine.Effects
	// wakeAt is when the run has asked for a tick.
	wakeAt time.Time
	// handover is what the next commit stores in the thread's record.
	handover *recordpb.Handover

	// tickets and handles let a transcript name an execution as "a#1".
	tickets map[string]*pb.TaskRef
	handles map[workerTask]*handle
	printer
}

type workerTask struct{ worker, execution string }

type handle struct{ workerTask }

func (h *handle) Worker() string { return h.worker }

var storyThread = records.AddressOf(records.DefaultNamespace, "thread")

func newStory(t *testing.T) *story {
	s := &story{
		t:         t,
		now:       storyBegins,
		random:    rand.New(rand.NewPCG(1, 2)),
		limits:    &limits.Limits{Grace: 5 * time.Second, MaxBytes: 1 << 20, MaxFanOut: 100},
		committed: records.NewDB(kvtest.NewMemory()),
		tickets:   map[string]*pb.TaskRef{},
		handles:   map[workerTask]*handle{},
		printer:   printer{names: map[string]string{}},
	}
	s.load()
	return s
}

// load forgets all that has not been committed.
func (s *story) load() {
	ctx := s.t.Context()
	table := s.committed.Thread(storyThread)
	config := &draft.Config{Graphs: s, Limits: s.limits, Random: s.random.Uint64}
	s.draft = draft.New(ctx, config, table, must(table.Info(ctx)), must(table.Checkpoint(ctx, "", 0)))
	s.draft.SetTime(s.now)
	s.pending = machine.Effects{}
	s.handover = nil
}

func (s *story) env() *machine.Env {
	return &machine.Env{
		Namespace: storyThread.Namespace,
		Limits:    s.limits,
		Mesh:      s,
		Observer:  unobserved{},
		Random:    s.random.Uint64,
	}
}

func (s *story) start(request *pb.RunRequest) error {
	request.Graph = s.graph.Name
	return s.draft.Try(func() (err error) {
		s.draft.Create("thread")
		thread := s.draft.Touch()
		thread.Runs++
		id := fmt.Sprintf("00000000-0000-0000-0000-%012d", thread.GetRuns())
		s.run, err = Start(s.now, s.env(), s.draft, &recordpb.Run{Info: &pb.Run{Id: id}, Request: request})
		return err
	})
}

func (s *story) takeOver() {
	s.load()
	s.run = TakeOver(s.now, s.env(), s.draft, nil)
}

// handOver commits as a coordinator that is leaving does, and has the next take the run over.
func (s *story) handOver() {
	s.run.Step(s.now, machine.HandOver{})
	s.handover = &recordpb.Handover{Claimed: s.run.Started()}
	s.takeEffects()
	s.commit()
	for _, h := range s.run.Abandon() {
		s.printSends("on leaving", []machine.Send{machine.Release(h, pb.ReleaseReason_RELEASE_REASON_MOVED, "")})
	}
	s.line("the next owner:")
	s.takeOver()
	s.takeEffects()
	s.commit()
}

// wait gives the run a tick only if it has asked for one, as the thread's loop does.
func (s *story) wait(d time.Duration) {
	s.now = s.now.Add(d)
	if !s.wakeAt.IsZero() && !s.wakeAt.After(s.now) {
		s.run.Step(s.now, machine.Tick{Through: s.now})
	}
}

// receive answers for a run that has ended, as the thread's loop does.
func (s *story) receive(message machine.Message) {
	if !s.run.Ended() {
		atOnce := s.run.Step(s.now, message)
		s.printSends("at once", atOnce.Sends)
		return
	}
	atOnce, refusal := dispatch.Refuse(message)
	s.printSends("at once", atOnce.Sends)
	s.pending.AfterCommit.Sends = append(s.pending.AfterCommit.Sends, refusal.AfterCommit.Sends...)
}

func (s *story) takeEffects() {
	if s.run.Ended() && s.endSeen == s.run {
		return
	}
	s.nameTasks()
	effects := s.run.Effects(s.now)
	s.nameTasks()
	if s.run.Ended() {
		s.endSeen = s.run
	}
	s.draft.SaveRecord(0, s.handover)
	effects.Writes = append(effects.Writes, s.draft.TakeWrites()...)
	effects.AfterCommit.Sends = append(effects.AfterCommit.Sends, s.pending.AfterCommit.Sends...)
	s.pending = effects
	s.wakeAt = effects.WakeAt

	s.printWrites(effects.Writes)
	for _, ticket := range effects.Tickets {
		s.line("ticket: %s%s", s.nameExecution(ticket), describeTicket(ticket))
	}
}

func (s *story) commit() {
	commit := &pb.Commit{Mutations: s.pending.Writes}
	if err := s.committed.Commit(s.t.Context(), storyThread.Shard(), commit); err != nil {
		s.t.Fatal(err)
	}
	s.draft.Committed()
	s.printAfterCommit(s.pending.AfterCommit)
	s.pending = machine.Effects{}
	if !s.run.Ended() {
		s.run.Step(s.now, machine.Committed{})
	}
}

// nameTasks names each task of the run after its node, and the tasks that it runs inside.
func (s *story) nameTasks() {
	for id, w := range s.run.active {
		name := w.base().name
		for _, above := range w.base().above {
			name = s.run.active[above].base().name + "/" + name
		}
		s.names[id] = name
	}
}

// nameExecution numbers the executions of the tasks of each name from 1.
func (s *story) nameExecution(ticket machine.Ticket) string {
	ref := &pb.TaskRef{TaskId: ticket.TaskID, Lease: ticket.ExecutionID}
	for number := 1; ; number++ {
		name := fmt.Sprintf("%s#%d", cmp.Or(s.names[ticket.TaskID], "side-task"), number)
		if known := s.tickets[name]; known == nil || proto.Equal(known, ref) {
			s.tickets[name] = ref
			return name
		}
	}
}

// A story is its run's machine.Mesh: every queue has a worker, and the coordinator has always been within reach.

func (s *story) Workers(queues.Queue) int             { return 1 }
func (s *story) Holdups(queues.Queue) machine.Holdups { return machine.Holdups{} }

func (s *story) ReachableFor() time.Duration { return time.Hour }
func (s *story) Limits(string) []*pb.Limit   { return nil }
func (s *story) Slots(_, _ string) int       { return 1 }

// It is also its draft.Graphs, with one graph and one tool.

func (s *story) InThread(context.Context, *records.Thread, string, string) (*spec.Graph, error) {
	return s.graph, nil
}

func (s *story) Resolve(context.Context, string, draft.Wish) (*spec.Graph, error) {
	return s.graph, nil
}

func (s *story) Shape(_ string, shape *pb.GraphSpec, factoryVersion string) (*spec.Graph, error) {
	return spec.CompileShape(shape, factoryVersion)
}

func (s *story) Tools(context.Context, string, ...string) ([]*pb.ToolSpec, error) {
	return []*pb.ToolSpec{s.tool}, nil
}

type unobserved struct{}

func (unobserved) StartSpan(machine.Span, machine.Execution, time.Time) machine.Span { return nil }
func (unobserved) Claimed(string, time.Duration)                                     {}
func (unobserved) Executed(string, time.Duration)                                    {}
func (unobserved) Retried(string)                                                    {}
func (unobserved) LostWorker(machine.Execution, string)                              {}
func (unobserved) Merged(time.Duration)                                              {}
func (unobserved) UsedTokens(*pb.ModelUsage)                                         {}
