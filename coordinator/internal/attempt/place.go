package attempt

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/dispatch"
	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// smallestCached is the size from which workers are told a value's version.
const smallestCached = 256

// Place is where in a run a task is: in which graph, and after which checkpoint.
type Place struct {
	Graph *spec.Graph
	// NS is the checkpoint's namespace. It is empty in the run's own graph.
	NS string
	// Checkpoint and State are the same checkpoint, as it is stored and as the engine has it.
	Checkpoint *recordpb.Checkpoint
	State      *superstep.Checkpoint
	// Stop is the last superstep that the recursion limit, which is Limit, allows.
	Stop  int64
	Limit uint32
	// Above lists the ids of the tasks that the graph runs inside, nearest first.
	Above []string
}

// Order asks for a task's next execution.
func (p *Place) Order(taskID, name string, queue queues.Queue, record *recordpb.Task) dispatch.Order {
	return dispatch.Order{
		Execution: machine.Execution{
			TaskID:  taskID,
			ID:      executionID(record),
			Name:    name,
			Queue:   queue,
			Step:    p.State.Step + 1,
			Attempt: Number(record),
		},
		Above:       p.Above,
		LostWorkers: record.GetLostWorkers(),
		Suspicion:   suspicion(record),
		Alone:       record.GetLostWorkers() >= aloneAfter,
	}
}

// Queue is where the workers that host the graph in a pool get its nodes and builds.
func (p *Place) Queue(namespace, pool string) queues.Queue {
	version := spec.Registered(p.Graph.Version)
	return queues.Queue{Namespace: namespace, Pool: pool, Graph: p.Graph.Name, Version: version}
}

// QuickQueue is where they get its routers and reducers, which have slots of their own.
func (p *Place) QuickQueue(namespace, pool string) queues.Queue {
	queue := p.Queue(namespace, pool)
	queue.Quick = true
	return queue
}

// Task starts what a worker is told: which code to run, and where. The caller adds its input and its run.
func (p *Place) Task(kind pb.TaskKind, name string, record *recordpb.Task) *pb.Task {
	return &pb.Task{
		Kind:           kind,
		Graph:          p.Graph.Name,
		Version:        p.Graph.Version,
		Path:           p.Graph.Path,
		Node:           name,
		FormerNode:     p.Checkpoint.GetFormerNames()[name],
		CheckpointId:   records.Hex(p.Checkpoint.GetId()),
		CheckpointNs:   p.NS,
		Step:           p.State.Step + 1,
		Stop:           p.Stop,
		RecursionLimit: p.Limit,
		Attempt:        Number(record),
		Execution:      record.GetExecutions() + 1,
		FirstAttemptAt: timestamppb.New(time.Unix(0, record.GetFirstAttemptAt())),
		Answers:        record.GetAnswers(),
		Retries:        record.GetRetries(),
		Invoked:        p.Graph.Spec.GetInvoked(),

		FormerNs:           record.GetFormerNs(),
		FormerCheckpointId: record.GetFormerCheckpointId(),
	}
}

// Values gives the whole state to a worker that holds the cached versions.
func (p *Place) Values(cached []uint64) []*pb.ChannelValue {
	return p.ValuesOf(p.Graph.Spec.GetChannels(), cached)
}

// ValuesOf gives some channels. A value that follows from one that the worker holds goes as deltas.
func (p *Place) ValuesOf(channels []*pb.ChannelSpec, cached []uint64) []*pb.ChannelValue {
	var values []*pb.ChannelValue
	for _, channel := range channels {
		v := superstep.Read(channel, p.State.Values)
		if v == nil {
			continue
		}
		sent := &pb.ChannelValue{Channel: channel.GetName()}
		workerHasBase := false
		if v.Len() >= smallestCached {
			sent.Version = v.Place().Version
			sent.BaseVersion, sent.Deltas, workerHasBase = v.Since(cached)
		}
		if !workerHasBase {
			sent.Value = v.Bytes()
		}
		values = append(values, sent)
	}
	return values
}

// WireWrites gives writes as workers and records have them.
func WireWrites(writes []reduce.Write) []*pb.Write {
	wire := make([]*pb.Write, len(writes))
	for i, w := range writes {
		wire[i] = &pb.Write{Channel: w.Channel, Value: w.Value.Bytes()}
	}
	return wire
}
