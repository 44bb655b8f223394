package schedules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A tick first starts its run, and then moves the schedule on. The run's idempotency key is made from the tick, so
// whoever does the tick again, after a crash or at the same time, finds that run and starts no other.

// overloadedFor is how long a tick waits after the mesh has refused its run for being too busy or too full.
const overloadedFor = 5 * time.Second

// Mesh is the part of the client API that a tick uses.
type Mesh interface {
	StartRun(context.Context, *pb.StartRunRequest) (*pb.StartRunResponse, error)
	GetRun(context.Context, *pb.GetRunRequest) (*pb.GetRunResponse, error)
	CancelRun(context.Context, *pb.CancelRunRequest) (*pb.CancelRunResponse, error)
	GetThread(context.Context, *pb.GetThreadRequest) (*pb.GetThreadResponse, error)
	GetGraph(context.Context, *pb.GetGraphRequest) (*pb.GetGraphResponse, error)
	GetAssistant(context.Context, *pb.GetAssistantRequest) (*pb.GetAssistantResponse, error)
}

// errOrphaned means that the thread or the assistant which a schedule needs has been deleted.
var errOrphaned = errors.New("the schedule has lost its thread or its assistant")

// Fire does a schedule's tick, for the sweeper. All the ticks that have been missed since count as this one.
func (s *Store) Fire(ctx context.Context, namespace, id string, at int64) (known bool, _ error) {
	old, err := s.read(ctx, namespace, id)
	if old.record.GetTimerAt() != at {
		return false, err
	}
	next := proto.CloneOf(old.record)
	info := next.GetInfo()
	last := info.GetLastTick()
	threadID, runID, err := s.start(ctx, namespace, info)
	switch {
	case errors.Is(err, errOrphaned):
		return true, s.replace(ctx, old, nil)
	case ctx.Err() != nil || fault.Is(err, fault.Unavailable):
		return true, cmp.Or(err, ctx.Err())
	case fault.Is(err, fault.Overloaded) || fault.Is(err, fault.StoreFull):
		next.TimerAt = records.Later(s.DB.Now(), overloadedFor)
		info.LastTick = tickOf(info, last.GetThreadId(), last.GetRunId(), err)
		return true, s.replace(ctx, old, next)
	case err != nil:
		threadID = last.GetThreadId()
		runID = last.GetRunId()
	}
	info.LastTick = tickOf(info, threadID, runID, err)
	if err := plan(next, s.DB.Now()); err != nil {
		return true, err
	}
	if err := s.replace(ctx, old, next); err != nil {
		return true, err
	}
	s.observe(namespace, id, err)
	return true, nil
}

func tickOf(info *pb.Schedule, threadID, runID string, err error) *pb.Tick {
	tick := &pb.Tick{At: info.GetNextTickAt(), ThreadId: threadID, RunId: runID}
	if err != nil {
		tick.Error = fault.Of(err)
	}
	return tick
}

func (s *Store) observe(namespace, id string, err error) {
	outcome := "started"
	if fault.Is(err, fault.ThreadBusy) {
		outcome = "skipped"
	} else if err != nil {
		outcome = "failed"
		s.Log.Warn("a schedule could not start its run", "namespace", namespace, "schedule", id, "error", err)
	}
	metrics.In(namespace).Ticks[outcome].Inc()
}

// start starts the run of a schedule's next tick, unless it has been started.
func (s *Store) start(ctx context.Context, namespace string, info *pb.Schedule) (threadID, runID string, _ error) {
	request := proto.CloneOf(info.GetRun())
	request.IdempotencyKey = fmt.Sprintf("tick %d of schedule %q of %d",
		records.Nanos(info.GetNextTickAt()), info.GetId(), records.Nanos(info.GetCreatedAt()))
	if err := s.settle(ctx, namespace, info, request); err != nil {
		return "", "", err
	}
	if request.GetThreadId() == "" {
		if err := s.makeWay(ctx, namespace, info); err != nil {
			return "", "", err
		}
		if info.GetKeepThreads() {
			request.ThreadId, _ = records.Identify(namespace, request)
		}
	}
	threadID, runID = records.Identify(namespace, request)
	_, err := s.Mesh.StartRun(ctx, &pb.StartRunRequest{Namespace: namespace, Run: request})
	if fault.Is(err, fault.AlreadyExists) {
		err = nil // the schedule has been changed since the first try
	}
	return threadID, runID, err
}

// settle gives a tick's request what it takes from the schedule's thread and its assistant as they are now.
func (s *Store) settle(ctx context.Context, namespace string, info *pb.Schedule, request *pb.RunRequest) error {
	settings := agentserver.Settings{Context: request.GetContext()}
	tick := agentserver.DictOf(map[string]any{"tick": info.GetNextTickAt().AsTime()})
	if id := request.GetThreadId(); id != "" {
		found, err := s.Mesh.GetThread(ctx, &pb.GetThreadRequest{Namespace: namespace, ThreadId: id})
		isGone := fault.Is(err, fault.NotFound)
		if isGone && request.GetRequireThread() {
			return errOrphaned
		}
		if err != nil && !isGone {
			return err
		}
		// New input would drop the thread's open questions.
		isPaused := found.GetThread().GetStatus() == pb.ThreadStatus_THREAD_STATUS_PAUSED
		if isPaused && len(request.GetInput()) > 0 && request.GetIfBusy() == pb.BusyStrategy_BUSY_STRATEGY_REJECT {
			return fault.New(fault.ThreadBusy, "the tick was skipped, since thread %.300q is paused", id)
		}
		settings.ThreadMetadata = found.GetThread().GetMetadata()
	}
	if info.GetAssistantId() == "" {
		request.Metadata = agentserver.Merged(request.GetMetadata(), label("schedule_id", info), tick)
		return nil
	}

	assistant, err := s.assistantOf(ctx, namespace, info)
	if err != nil {
		return err
	}
	wanted := &pb.GetGraphRequest{Namespace: namespace, Graph: assistant.GetGraph(), Unbuilt: true}
	graph, err := s.Mesh.GetGraph(ctx, wanted)
	if err != nil {
		return err
	}
	settings.Config, err = agentserver.ConfigIn(request.GetConfig(), "the schedule's")
	if err != nil {
		return err
	}
	request.Graph = assistant.GetGraph()
	request.Metadata = agentserver.Merged(info.GetMetadata(), request.GetMetadata(), label("cron_id", info), tick)
	request.ThreadMetadata = agentserver.IdentityOf(assistant)
	settings.Assistant = assistant
	settings.Graph = graph.GetSpec()
	settings.Metadata = request.GetMetadata()
	settings.Config.Configurable = agentserver.Merged(settings.Config.Configurable, label("cron_id", info))
	return settings.Apply(request)
}

func label(key string, info *pb.Schedule) agentserver.Dict {
	return agentserver.DictOf(map[string]any{key: info.GetId()})
}

func (s *Store) assistantOf(ctx context.Context, namespace string, info *pb.Schedule) (*pb.Assistant, error) {
	id := info.GetAssistantId()
	found, err := s.Mesh.GetAssistant(ctx, &pb.GetAssistantRequest{Namespace: namespace, Id: id})
	if !fault.Is(err, fault.NotFound) {
		return found.GetAssistant(), err
	}
	// A graph's own assistant is not stored until it is changed.
	if graph := info.GetRun().GetGraph(); id == agentserver.DefaultID(graph) {
		return &pb.Assistant{Id: id, Graph: graph}, nil
	}
	return nil, errOrphaned
}

// makeWay does what a schedule with no thread says to do about its last run, if that is still going.
func (s *Store) makeWay(ctx context.Context, namespace string, info *pb.Schedule) error {
	last := info.GetLastTick()
	strategy := info.GetRun().GetIfBusy()
	runsBeside := strategy == pb.BusyStrategy_BUSY_STRATEGY_UNSPECIFIED ||
		strategy == pb.BusyStrategy_BUSY_STRATEGY_ENQUEUE
	if runsBeside || last.GetRunId() == "" {
		return nil
	}
	found, err := s.Mesh.GetRun(ctx,
		&pb.GetRunRequest{Namespace: namespace, ThreadId: last.GetThreadId(), RunId: last.GetRunId()})
	switch {
	case fault.Is(err, fault.NotFound) || found.GetRun().GetEndedAt() != nil:
		return nil
	case err != nil:
		return err
	case strategy == pb.BusyStrategy_BUSY_STRATEGY_REJECT:
		return fault.New(fault.ThreadBusy, "the tick was skipped, since run %s was still going", last.GetRunId())
	}
	_, err = s.Mesh.CancelRun(ctx, &pb.CancelRunRequest{
		Namespace: namespace,
		ThreadId:  last.GetThreadId(),
		RunId:     last.GetRunId(),
		Rollback:  strategy == pb.BusyStrategy_BUSY_STRATEGY_ROLLBACK,
	})
	if fault.Is(err, fault.InvalidArgument) {
		return nil // it has ended meanwhile, and cannot be rolled back
	}
	return err
}
