package draft

import (
	"slices"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A thread's inbox holds the events that it has been sent, until waits take them. Its record lists the waits that have
// found nothing there.
const (
	maxKeptEvents = 1000
	maxWaits      = 1000
	// rememberedIDs is how many of its latest events a thread knows again.
	rememberedIDs = 10_000
)

// HasBeenSent reports whether an event is a repeat.
func (t *Thread) HasBeenSent(event *pb.SentEvent) (bool, error) {
	if t.record.GetSentEvents() == 0 {
		return false, nil
	}
	found, err := t.table.Get(t.ctx, records.EventIDKey(event))
	return len(found) > 0, err
}

// WaitFor gives the oldest wait that would take an event now, or nil.
func (t *Thread) WaitFor(event *pb.SentEvent) *pb.AwaitedEvent {
	for _, wait := range t.record.GetInfo().GetAwaitedEvents() {
		fits := wait.GetName() == event.GetName() && (event.GetKey() == "" || event.GetKey() == wait.GetKey())
		inTime := wait.GetDeadline() == nil || t.table.Now.Before(wait.GetDeadline().AsTime())
		if fits && inTime {
			return wait
		}
	}
	return nil
}

// CheckInbox refuses an event that no wait is there for, if the inbox is full.
func (t *Thread) CheckInbox() error {
	if t.record.GetInfo().GetKeptEvents() < maxKeptEvents {
		return nil
	}
	return fault.New(fault.Overloaded, "thread %.300q keeps %d events that no node has taken, which is the limit",
		t.ID(), maxKeptEvents)
}

// KeepEvent puts an event into the inbox of a thread that exists. If it fails, it has written nothing.
func (t *Thread) KeepEvent(event *pb.SentEvent) error {
	number := t.record.GetSentEvents() + 1
	if number > rememberedIDs {
		key := records.EventNumberKey(number - rememberedIDs)
		oldest, err := records.First[recordpb.Link](t.table.Get(t.ctx, key))
		if err != nil {
			return err
		}
		t.table.Delete(records.Key(key))
		if oldest != nil {
			t.table.Delete(records.Key(oldest.GetTo()))
		}
	}
	t.table.Insert(records.EventIDKey(event), &recordpb.Link{})
	t.table.Insert(records.EventNumberKey(number), &recordpb.Link{To: records.EventIDKey(event)})
	kept := &recordpb.KeptEvent{Event: event, Number: number, ArrivedAt: t.table.Now.UnixNano()}
	t.table.Insert(records.InboxKey(kept), kept)
	thread := t.Touch()
	thread.SentEvents = number
	thread.Info.KeptEvents++
	return nil
}

// TakeEvent takes the oldest event for a wait out of the inbox, if it arrived before a time in Unix nanoseconds. It
// gives nil if there is none. The event is set aside until ForgetTakenEvents or PutEventsBack.
func (t *Thread) TakeEvent(wait *pb.EventWait, before int64) (*pb.SentEvent, error) {
	if t.record.GetInfo().GetKeptEvents() == 0 {
		return nil, nil
	}
	var oldest *recordpb.KeptEvent
	for _, key := range slices.Compact([]string{"", wait.GetKey()}) {
		span := records.InboxSpan(wait.GetName(), key)
		first, err := records.First[recordpb.KeptEvent](t.table.Range(t.ctx, span, 1, records.Ascending))
		if err != nil {
			return nil, err
		}
		if first != nil && (oldest == nil || first.GetNumber() < oldest.GetNumber()) {
			oldest = first
		}
	}
	if oldest == nil || oldest.GetArrivedAt() >= before {
		return nil, nil
	}
	t.table.Delete(records.Key(records.InboxKey(oldest)))
	t.table.Put(records.TakenEventKey(oldest), oldest)
	t.Touch().Info.KeptEvents--
	return oldest.GetEvent(), nil
}

// ForgetTakenEvents is for the end of a run that has taken some.
func (t *Thread) ForgetTakenEvents() { t.table.Delete(records.Prefix(records.TakenEvents)) }

// PutEventsBack undoes each TakeEvent of a run that is rolled back.
func (t *Thread) PutEventsBack() error {
	taken, err := records.All[recordpb.KeptEvent](t.table.Scan(t.ctx, records.Prefix(records.TakenEvents)))
	if err != nil {
		return err
	}
	for _, kept := range taken {
		t.table.Put(records.InboxKey(kept), kept)
		t.Touch().Info.KeptEvents++
	}
	return nil
}

// Waits lists those that no event has come for. Do not change them.
func (t *Thread) Waits() []*pb.AwaitedEvent { return t.record.GetInfo().GetAwaitedEvents() }

// AddWait lists a wait, unless it is listed.
func (t *Thread) AddWait(wait *pb.AwaitedEvent) error {
	isSame := func(other *pb.AwaitedEvent) bool { return other.GetTaskIds()[0] == wait.GetTaskIds()[0] }
	if slices.ContainsFunc(t.Waits(), isSame) {
		return nil
	}
	if len(t.Waits()) >= maxWaits {
		return fault.New(fault.LimitExceeded, "a thread can wait for at most %d events at once", maxWaits)
	}
	info := t.Touch().GetInfo()
	info.AwaitedEvents = append(info.AwaitedEvents, wait)
	return nil
}

// DropWaits takes off the list the wait with an id, and those inside the task with that id.
func (t *Thread) DropWaits(id string) {
	isInside := func(wait *pb.AwaitedEvent) bool { return slices.Contains(wait.GetTaskIds(), id) }
	if slices.ContainsFunc(t.Waits(), isInside) {
		t.Touch().Info.AwaitedEvents = slices.DeleteFunc(slices.Clone(t.Waits()), isInside)
	}
}

// DropAllWaits empties the list.
func (t *Thread) DropAllWaits() {
	if len(t.Waits()) > 0 {
		t.Touch().Info.AwaitedEvents = nil
	}
}
