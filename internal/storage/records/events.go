package records

import (
	"bytes"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// FoldEvents gives a list in which each stretch of events that repeat one is part of that one. It changes none of them.
func FoldEvents(events []*recordpb.Event) []*recordpb.Event {
	var folded []*recordpb.Event
	for len(events) > 0 {
		first := events[0]
		repeats := repeatsAtStart(events)
		if repeats != nil {
			first = &recordpb.Event{Event: first.GetEvent(), Repeats: repeats}
		}
		folded = append(folded, first)
		events = events[1+len(repeats.GetLengths()):]
	}
	return folded
}

// repeatsAtStart gives nil unless the second event shares most of the first one's data.
func repeatsAtStart(events []*recordpb.Event) *recordpb.Repeats {
	if len(events) < 2 || !follows(events[0], events[1]) {
		return nil
	}
	data := events[0].GetEvent().GetData()
	head, tail := sharedEnds(data, events[1].GetEvent().GetData())
	if len(head)+len(tail) < len(data)/2 {
		return nil
	}
	repeats := &recordpb.Repeats{Head: uint32(len(head)), Tail: uint32(len(tail))}
	for i := 1; i < len(events) && follows(events[i-1], events[i]); i++ {
		rest, hasHead := bytes.CutPrefix(events[i].GetEvent().GetData(), head)
		middle, hasTail := bytes.CutSuffix(rest, tail)
		if !hasHead || !hasTail {
			break
		}
		delay := events[i].GetEvent().GetTime().AsTime().Sub(events[i-1].GetEvent().GetTime().AsTime())
		repeats.Middles = append(repeats.Middles, middle...)
		repeats.Lengths = append(repeats.Lengths, uint32(len(middle)))
		repeats.Delays = append(repeats.Delays, int64(delay))
	}
	return repeats
}

// sharedEnds gives the start and the end that two texts have in common, up to the quotes around what differs. So what
// two tokens share by chance does not keep a third out, and the middles make up their message's text.
func sharedEnds(a, b []byte) (head, tail []byte) {
	shorter := min(len(a), len(b))
	front := 0
	for front < shorter && a[front] == b[front] {
		front++
	}
	back := 0
	for front+back < shorter && a[len(a)-1-back] == b[len(b)-1-back] {
		back++
	}
	front = bytes.LastIndexByte(a[:front], '"') + 1
	tail = a[len(a)-back:]
	return a[:front], tail[max(bytes.IndexByte(tail, '"'), 0):]
}

// follows reports whether two events have consecutive ids, and are alike but for their data and times.
func follows(earlier, later *recordpb.Event) bool {
	a := earlier.GetEvent()
	b := later.GetEvent()
	sameTask := a.GetTaskId() == b.GetTaskId() && a.GetExecution() == b.GetExecution() &&
		a.GetNode() == b.GetNode() && a.GetWorker() == b.GetWorker()
	sameStep := a.GetStep() == b.GetStep() && a.GetCheckpointId() == b.GetCheckpointId() &&
		slices.Equal(a.GetPath(), b.GetPath())
	return b.GetId() == a.GetId()+1 && a.GetMode() == b.GetMode() && sameTask && sameStep &&
		hasOnlyData(earlier) && hasOnlyData(later)
}

func hasOnlyData(stored *recordpb.Event) bool {
	e := stored.GetEvent()
	hasParts := e.GetInterrupts() != nil || e.GetError() != nil || e.GetRun() != nil || e.GetStage() != nil
	hasMarks := e.GetCached() || e.GetOutputUnchanged() || e.GetHasArg() || e.GetQueuedAt() != nil
	return e.GetKind() == pb.EventKind_EVENT_KIND_DATA && !stored.GetHasState() && !hasParts && !hasMarks
}

// EncodeEvents is [EncodePacked] for what [FoldEvents] has given. Read it with [UnpackEvents].
func EncodeEvents(folded []*recordpb.Event, sources []*value.Value) []byte {
	batch := &recordpb.Events{Events: folded}
	record := EncodePacked(batch, sources)
	hasRepeats := slices.ContainsFunc(folded, func(e *recordpb.Event) bool { return e.GetRepeats() != nil })
	if hasRepeats && record[0] == plainFormat {
		return encodeGuarded(batch)
	}
	return record
}

// UnpackEvents gives each of a record's events on its own.
func UnpackEvents(ctx context.Context, l *Loader, entry *pb.Entry) ([]*recordpb.Event, error) {
	batch, err := Unpack[recordpb.Events](ctx, l, entry)
	if err != nil {
		return nil, err
	}
	var events []*recordpb.Event
	for _, stored := range batch.GetEvents() {
		repeats := stored.GetRepeats()
		if !fits(repeats, stored.GetEvent().GetData()) {
			return nil, damaged(string(entry.GetKey()), "is damaged")
		}
		stored.Repeats = nil
		events = append(events, stored)
		events = append(events, unfold(stored.GetEvent(), repeats)...)
	}
	return events, nil
}

func fits(repeats *recordpb.Repeats, data []byte) bool {
	middles := 0
	for _, length := range repeats.GetLengths() {
		middles += int(length)
	}
	return middles == len(repeats.GetMiddles()) && len(repeats.GetDelays()) == len(repeats.GetLengths()) &&
		int(repeats.GetHead())+int(repeats.GetTail()) <= len(data)
}

func unfold(first *pb.Event, repeats *recordpb.Repeats) []*recordpb.Event {
	head := first.GetData()[:repeats.GetHead()]
	tail := first.GetData()[len(first.GetData())-int(repeats.GetTail()):]
	middles := repeats.GetMiddles()
	at := first.GetTime().AsTime()
	events := make([]*recordpb.Event, len(repeats.GetLengths()))
	for i, length := range repeats.GetLengths() {
		at = at.Add(time.Duration(repeats.GetDelays()[i]))
		event := proto.CloneOf(first)
		event.Id += uint64(i) + 1
		event.Time = timestamppb.New(at)
		event.Data = slices.Concat(head, middles[:length], tail)
		events[i] = &recordpb.Event{Event: event}
		middles = middles[length:]
	}
	return events
}
