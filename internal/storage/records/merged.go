package records

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Once a superstep is merged, its tasks' records give way to a summary in the checkpoint that it has made. So history
// costs no key of its own, and goes with that checkpoint in a rollback.

// Finished is a task whose superstep is being merged.
type Finished struct {
	ID     string
	Record *recordpb.Task
	// Writes is nil for the entry node, since its checkpoint holds the input.
	Writes []reduce.Write
}

// Summarise gives what history keeps of a superstep that has led from one state to the next. others holds, by id, the
// records of its calls, and may hold more.
func Summarise(tasks []Finished, others map[string]*recordpb.Task, from, to superstep.Values) []*recordpb.MergedTask {
	writer := excerpter{from: from, to: to}
	for _, t := range tasks {
		writer.expect(t.Writes)
	}
	merged := make([]*recordpb.MergedTask, 0, len(tasks))
	for _, t := range tasks {
		kept := summary(t.Record)
		if len(t.Writes) > 0 {
			kept.Update = &pb.Update{Writes: writer.excerpts(t.Writes)}
		}
		merged = append(merged, &recordpb.MergedTask{Id: secondHalf(t.ID), Task: kept})
	}
	if len(others) == 0 {
		return merged
	}
	// Only a fork into a called graph needs keys.
	hasGraph := slices.ContainsFunc(slices.Collect(maps.Values(others)), func(call *recordpb.Task) bool {
		return call.GetCaller() != "" && call.GetChildNs() != ""
	})
	for _, id := range slices.Sorted(maps.Keys(others)) {
		call := others[id]
		if call.GetCaller() == "" {
			continue
		}
		kept := summary(call)
		kept.Caller = call.GetCaller()
		kept.Name = call.GetName()
		kept.ChildNs = call.GetChildNs()
		kept.Invocation = call.GetInvocation()
		if hasGraph {
			kept.Key = call.GetKey()
		}
		merged = append(merged, &recordpb.MergedTask{Id: secondHalf(id), Task: kept})
	}
	return merged
}

func summary(record *recordpb.Task) *recordpb.Task {
	return &recordpb.Task{
		Status:    record.GetStatus(),
		Error:     record.GetError(),
		Handled:   record.GetHandled(),
		Attempts:  record.GetAttempts(),
		Questions: record.GetQuestions(),
		Retries:   record.GetRetries(),
		Usage:     record.GetUsage(),
	}
}

func secondHalf(taskID string) uint64 {
	id, _ := uuid.Parse(taskID) // the mesh has made it
	return binary.BigEndian.Uint64(id[8:])
}

// excerpter writes a superstep's writes, in order, as pieces of the values that they have made.
type excerpter struct {
	from, to superstep.Values
	// counts and finders hold only the channels that have large writes.
	counts  map[string]int
	finders map[string]*value.Excerpts
}

func (e *excerpter) canQuote(w reduce.Write) bool {
	return w.Value.Len() > largestInline && e.to[w.Channel] != nil
}

func (e *excerpter) expect(writes []reduce.Write) {
	for _, w := range writes {
		if !e.canQuote(w) {
			continue
		}
		if e.counts == nil {
			e.counts = map[string]int{}
			e.finders = map[string]*value.Excerpts{}
		}
		e.counts[w.Channel]++
	}
}

func (e *excerpter) excerpts(writes []reduce.Write) []*pb.Write {
	kept := make([]*pb.Write, len(writes))
	for i, w := range writes {
		kept[i] = &pb.Write{Channel: w.Channel}
		switch {
		case e.canQuote(w):
			if e.finders[w.Channel] == nil {
				e.finders[w.Channel] = e.to[w.Channel].ExcerptsAfter(e.from[w.Channel], e.counts[w.Channel])
			}
			kept[i].Pieces = e.finders[w.Channel].Next(w.Value)
		case e.to[w.Channel] == nil:
			kept[i].Value = []byte("null") // it was dropped, but the ids of messages go by position
		default:
			kept[i].Value = w.Value.Bytes()
		}
	}
	return kept
}

// Successor returns the checkpoint after one in its namespace, or nil. No other can have merged its tasks.
func (t *Thread) Successor(ctx context.Context, ns string, id uint64) (*recordpb.Checkpoint, error) {
	return First[recordpb.Checkpoint](t.Range(ctx, From(checkpointPrefix(ns), id+1), 1, Ascending))
}

// Original is a checkpoint as it was saved, before any command amended it.
func Original(record *recordpb.Checkpoint) *recordpb.Checkpoint {
	for record.GetUnamended() != nil {
		record = record.GetUnamended()
	}
	return record
}

// AddMerged adds to tasks those that followed a checkpoint and were merged into successor, which may be nil or
// unrelated. Their writes are not loaded until [Loader.SpellWrites].
func AddMerged(tasks map[string]*recordpb.Task, checkpoint, successor *recordpb.Checkpoint) {
	if successor.GetParent() != checkpoint.GetId() {
		return
	}
	for _, merged := range Original(successor).GetMerged() {
		var id uuid.UUID
		binary.BigEndian.PutUint64(id[:], StepID(checkpoint))
		binary.BigEndian.PutUint64(id[8:], merged.GetId())
		// An invoked graph's result may arrive after the checkpoint that it has made.
		cameLater := tasks[id.String()].GetStatus() == recordpb.TaskStatus_TASK_STATUS_DONE &&
			merged.GetTask().GetStatus() != recordpb.TaskStatus_TASK_STATUS_DONE
		if !cameLater {
			tasks[id.String()] = merged.GetTask()
		}
	}
}

// SpellWrites gives the writes of the tasks that were merged into a checkpoint their values.
func (l *Loader) SpellWrites(ctx context.Context, record *recordpb.Checkpoint) error {
	record = Original(record)
	corpora := map[string]*quote.Corpus{}
	for _, merged := range record.GetMerged() {
		for _, w := range merged.GetTask().GetUpdate().GetWrites() {
			if len(w.GetValue()) > 0 {
				continue
			}
			if corpora[w.GetChannel()] == nil {
				isOther := func(ref *recordpb.Value) bool { return ref.GetName() != w.GetChannel() }
				source, err := l.Values(ctx, slices.DeleteFunc(slices.Clone(record.GetValues()), isOther))
				if err != nil {
					return err
				}
				corpora[w.GetChannel()] = corpusOfAll(source)
			}
			text, err := corpora[w.GetChannel()].Text(w.GetPieces())
			if err != nil || text.Len() == 0 {
				return damaged(Hex(record.GetId()), "has a task's write that does not fit the value that it quotes")
			}
			w.Value = text.Bytes()
			w.Pieces = nil
		}
	}
	return nil
}
