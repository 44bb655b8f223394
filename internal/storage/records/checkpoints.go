package records

import (
	"context"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// SaveCheckpoint completes a record that has its identity with the contents of c, and stores it
// with the values that are new.
func (t *Thread) SaveCheckpoint(ns string, record *recordpb.Checkpoint, c *superstep.Checkpoint) {
	record.Step = c.Step
	record.Source = c.Source
	record.HasInput = c.HasInput
	record.Next = c.Next
	record.LastNodes = c.LastNodes
	record.Values = slices.Grow(record.Values, len(c.Values))
	for name, v := range c.Values {
		record.Values = append(record.Values, t.SaveValue(name, v))
	}
	slices.SortFunc(record.GetValues(), func(a, b *recordpb.Value) int {
		return strings.Compare(a.GetName(), b.GetName())
	})
	for _, w := range c.Input {
		record.Input = append(record.Input, t.SaveValue(w.Channel, w.Value))
	}
	t.saveSends(record, c)
	for key, arrivals := range c.Joins {
		record.Joins = append(record.Joins, &recordpb.Join{Key: key, Seen: arrivals.Seen, Released: arrivals.Released})
	}
	for node, released := range c.Deferred {
		record.Deferred = append(record.Deferred, &recordpb.Deferred{Node: node, Released: released})
	}
	key := checkpointKey(ns, record.GetId())
	// An amended checkpoint replaces the one that is stored.
	if record.GetUnamended() != nil {
		t.Add(Put(t.table, key, t.encodeCheckpoint(record)))
	} else {
		t.Add(Insert(t.table, key, t.encodeCheckpoint(record)))
	}
}

func (t *Thread) encodeCheckpoint(record *recordpb.Checkpoint) []byte {
	// A summary of many tasks repeats itself.
	const manyTasks = 8
	switch {
	case len(record.GetSendSources()) > 0, record.GetTasksOf() != 0:
		return encodeGuarded(record)
	case len(record.GetMerged()) >= manyTasks:
		return t.pack(record, nil)
	}
	return Encode(record)
}

// ScheduleOf is the part of a checkpoint that says which tasks follow it. It needs no values, and
// lacks the large arguments of Sends.
func ScheduleOf(record *recordpb.Checkpoint) *superstep.Checkpoint {
	c := &superstep.Checkpoint{
		Step:      record.GetStep(),
		Source:    record.GetSource(),
		HasInput:  record.GetHasInput(),
		Next:      record.GetNext(),
		LastNodes: record.GetLastNodes(),
		Joins:     map[string]superstep.Arrivals{},
		Deferred:  map[string]bool{},
		Values:    superstep.Values{},
	}
	for _, send := range record.GetSends() {
		c.Sends = append(c.Sends, superstep.NewSend(send.GetName(), send.GetInline()))
	}
	for _, join := range record.GetJoins() {
		c.Joins[join.GetKey()] = superstep.Arrivals{Seen: join.GetSeen(), Released: join.GetReleased()}
	}
	for _, deferred := range record.GetDeferred() {
		c.Deferred[deferred.GetNode()] = deferred.GetReleased()
	}
	return c
}

// Checkpoint loads a record's values. A nil record gives the state of an unused thread.
func (l *Loader) Checkpoint(ctx context.Context, record *recordpb.Checkpoint) (*superstep.Checkpoint, error) {
	if record == nil {
		return superstep.Empty(), nil
	}
	c := ScheduleOf(record)
	if err := l.loadSends(ctx, record, c); err != nil {
		return nil, err
	}
	values, err := l.Values(ctx, slices.Concat(record.GetValues(), record.GetInput()))
	for i, v := range values {
		if i < len(record.GetValues()) {
			c.Values[v.Name] = v.Value
		} else {
			c.Input = append(c.Input, reduce.Write{Channel: v.Name, Value: v.Value, Node: spec.Start})
		}
	}
	return c, err
}

// Schedule is [ScheduleOf] with the arguments of all Sends.
func (l *Loader) Schedule(ctx context.Context, record *recordpb.Checkpoint) (*superstep.Checkpoint, error) {
	c := ScheduleOf(record)
	return c, l.loadSends(ctx, record, c)
}

// Checkpoint returns a namespace's checkpoint, or its newest if id is 0. It gives nil if there is none.
func (t *Thread) Checkpoint(ctx context.Context, ns string, id uint64) (*recordpb.Checkpoint, error) {
	if id != 0 {
		return First[recordpb.Checkpoint](t.Get(ctx, checkpointKey(ns, id)))
	}
	return First[recordpb.Checkpoint](t.last(ctx, Prefix(checkpointPrefix(ns))))
}

// History returns a page of a namespace's checkpoints that are older than before, newest first.
func (t *Thread) History(
	ctx context.Context, ns string, before uint64, limit int,
) (page []*recordpb.Checkpoint, more bool, err error) {
	entries, more, err := t.Page(ctx, t.Query(Below(checkpointPrefix(ns), before), limit, Descending))
	page, err = All[recordpb.Checkpoint](entries, err)
	return page, more, err
}

// references lists the stored values that a checkpoint needs.
func references(record *recordpb.Checkpoint) []*recordpb.Value {
	var refs []*recordpb.Value
	for ; record != nil; record = record.GetUnamended() {
		refs = slices.Concat(refs, record.GetValues(), record.GetInput(), record.GetSendSources())
	}
	return slices.DeleteFunc(refs, func(ref *recordpb.Value) bool { return ref.GetVersion() == 0 })
}
