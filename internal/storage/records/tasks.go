package records

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Pending is what is stored about the superstep after a checkpoint, unless that has been merged.
type Pending struct {
	Tasks map[string]*recordpb.Task
	// Calls holds the definitions of the tasks that the run with the given start id has called.
	Calls   map[string]*recordpb.Call
	Preview *recordpb.Preview
}

// Pending reads the records of the superstep after a checkpoint.
func (t *Thread) Pending(ctx context.Context, checkpoint, startID uint64) (Pending, error) {
	p := Pending{Tasks: map[string]*recordpb.Task{}, Calls: map[string]*recordpb.Call{}}
	prefix := taskPrefix(checkpoint)
	entries, err := t.Scan(ctx, Prefix(prefix))
	// A writer is the start id of a run, in hex. Entries come in order of it, so a later run's win.
	previewWriter := ""
	loader := t.Loader()
	for _, entry := range entries {
		writer, name, _ := strings.Cut(string(entry.GetKey()[len(prefix):]), "/")
		switch id, isCall := strings.CutSuffix(name, callSuffix); {
		case name == previewSuffix:
			p.Preview, err = Decode[recordpb.Preview](entry)
			previewWriter = writer
		case isCall && writer == Hex(startID):
			p.Calls[id], err = Decode[recordpb.Call](entry)
		case !isCall:
			p.Tasks[id], err = loader.task(ctx, entry)
			if writer > previewWriter && p.Tasks[id].GetStatus() == recordpb.TaskStatus_TASK_STATUS_DONE {
				p.Preview = nil // it lacks this result
			}
		}
		if err != nil {
			break
		}
	}
	return p, err
}

func (l *Loader) task(ctx context.Context, entry *pb.Entry) (*recordpb.Task, error) {
	record, err := Unpack[recordpb.Task](ctx, l, entry)
	isEmpty := func(w *pb.Write) bool { return len(w.GetValue()) == 0 }
	if slices.ContainsFunc(record.GetUpdate().GetWrites(), isEmpty) {
		return nil, damaged(string(entry.GetKey()), "has a write with no value")
	}
	return record, err
}

// SaveTask stores a task's record under the start id of the run that writes it. It may quote sources, which
// must last as long as the checkpoint that the task follows.
func (t *Thread) SaveTask(checkpoint, startID uint64, id string, record *recordpb.Task, sources []*value.Value) {
	key := taskKey(checkpoint, startID, id)
	if proto.Size(record) < quote.Smallest {
		t.Put(key, record)
		return
	}
	t.Add(Put(t.table, key, t.pack(record, sources)))
}

// SaveCall stores the definition of a called task.
func (t *Thread) SaveCall(checkpoint, startID uint64, id string, record *recordpb.Call) {
	t.Put(taskKey(checkpoint, startID, id+callSuffix), record)
}

// SavePreview stores what workers' reducers made of a stopped superstep's results.
func (t *Thread) SavePreview(checkpoint, startID uint64, reduced superstep.Values) {
	preview := &recordpb.Preview{}
	for name, v := range reduced {
		preview.Values = append(preview.Values, t.SaveValue(name, v))
	}
	t.Put(taskKey(checkpoint, startID, previewSuffix), preview)
}

// SaveInlinePreview is SavePreview with the values in the record itself.
func (t *Thread) SaveInlinePreview(checkpoint, startID uint64, reduced []*pb.Write) {
	preview := &recordpb.Preview{}
	for _, w := range reduced {
		preview.Values = append(preview.Values, &recordpb.Value{Name: w.GetChannel(), Inline: w.GetValue()})
	}
	t.Put(taskKey(checkpoint, startID, previewSuffix), preview)
}

// DropPending deletes the records of a superstep that has been merged.
func (t *Thread) DropPending(checkpoint uint64) { t.Delete(Prefix(taskPrefix(checkpoint))) }

// WithPending reports which of the checkpoints from one id through another have records of tasks.
func (t *Thread) WithPending(ctx context.Context, from, through uint64) (map[uint64]bool, error) {
	found := map[uint64]bool{}
	for from <= through {
		first, err := t.Range(ctx, Span{taskPrefix(from), taskPrefix(through + 1)}, 1, Ascending)
		if len(first) == 0 {
			return found, err
		}
		hex, _, _ := strings.Cut(string(first[0].GetKey()[len(Tasks):]), "/")
		found[ParseHex(hex)] = true
		from = max(from, ParseHex(hex)) + 1
	}
	return found, nil
}

// ResultOf returns the result in a task's record, or nil if it has none to merge.
func ResultOf(node, id string, record *recordpb.Task) *superstep.Result {
	if record.GetStatus() != recordpb.TaskStatus_TASK_STATUS_DONE {
		return nil
	}
	update := record.GetUpdate()
	result := &superstep.Result{
		Node:   node,
		Writes: reduce.Writes(node, id, update.GetWrites()),
		Goto:   update.GetGoto(),
		Sends:  superstep.SendsOf(update.GetSends()),
	}
	if record.GetHandled() {
		result.Node = ""
	}
	return result
}
