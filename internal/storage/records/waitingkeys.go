package records

import (
	"strings"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// AwaitedTable lists, in each partition, a namespace's threads under each name and key that they wait for. An entry
// links to its thread's id.
const AwaitedTable = "awaited"

// AwaitedSpan holds the threads that wait for an event with a key.
func AwaitedSpan(name, key string) Span { return Prefix(hashOf(hashOf(name)+key) + "/") }

// reawaiting gives the mutations that bring a thread's entries in AwaitedTable up to date.
func (a Address) reawaiting(stored, next *pb.Thread) (mutations []*pb.Mutation) {
	type wanted struct{ name, key string }
	const before, after = 1, 2
	seen := map[wanted]int{}
	var all []wanted
	note := func(thread *pb.Thread, side int) {
		for _, awaited := range thread.GetAwaitedEvents() {
			w := wanted{name: awaited.GetName(), key: awaited.GetKey()}
			if seen[w] == 0 && w.key != "" {
				all = append(all, w)
			}
			seen[w] |= side
		}
	}
	note(stored, before)
	note(next, after)
	for _, w := range all {
		switch seen[w] {
		case before:
			mutations = append(mutations, Delete(AwaitedTable, Key(AwaitedSpan(w.name, w.key).Start+a.Key)))
		case after:
			link := Encode(&recordpb.Link{To: next.GetId()})
			mutations = append(mutations, Put(AwaitedTable, AwaitedSpan(w.name, w.key).Start+a.Key, link))
		}
	}
	return mutations
}

// ScheduleTable has, in each partition, some of a namespace's schedules. Their ids are the keys.
const ScheduleTable = "schedules"

// ScheduleShard is where a schedule and its timer are.
func ScheduleShard(namespace, id string) Shard { return Shard{namespace, partitionOf(id)} }

// ScheduleJob is the job of a schedule's timer.
func ScheduleJob(namespace, id string) *recordpb.Due {
	return &recordpb.Due{Namespace: namespace, Kind: &recordpb.Due_Schedule{Schedule: id}}
}

// DeliveryTable has, in each partition, the deliveries of its threads' webhooks. They outlast their threads.
//
//	d/<inverted time>-<thread>    a delivery, whose id is the part after the slash
//	b/<inverted time>-<thread>    its body
//	t/<thread>/<inverted time>    lists it under its thread
const DeliveryTable = "deliveries"

const deliveries = "d/"

// DeliveryID names a delivery of the thread. made is an id of the thread's, so that the newest sorts first.
func (a Address) DeliveryID(made uint64) string { return Hex(^made) + "-" + a.Key }

// DeliveryAddress finds the thread of a delivery. It is not valid unless the id could be a delivery's.
func DeliveryAddress(namespace, id string) Address {
	_, key, _ := strings.Cut(id, "-")
	return Address{Namespace: namespace, Key: key}
}

// DeliveryKey is the key of a delivery's record.
func DeliveryKey(id string) string { return deliveries + id }

// AllDeliveries holds every DeliveryKey.
func AllDeliveries() Span { return Prefix(deliveries) }

// DeliveryBodyKey is the key of a delivery's body.
func DeliveryBodyKey(id string) string { return "b/" + id }

// DeliveryListKey is the key of a delivery's entry under its thread.
func DeliveryListKey(id string) string {
	made, thread, _ := strings.Cut(id, "-")
	return "t/" + thread + "/" + made
}

// DeliveryList holds the thread's entries.
func (a Address) DeliveryList() Span { return Prefix("t/" + a.Key + "/") }

// ListedDelivery gives the id in an entry of the thread's DeliveryList.
func (a Address) ListedDelivery(entry *pb.Entry) string { return a.DeliveryID(^LastID(entry)) }

// DeliveryJob is the job of a delivery's timer.
func DeliveryJob(namespace, id string) *recordpb.Due {
	return &recordpb.Due{Namespace: namespace, Kind: &recordpb.Due_Delivery{Delivery: id}}
}

// SaveDelivery stores a new delivery, with a timer for its first try.
func (t *Thread) SaveDelivery(record *recordpb.Delivery, body *recordpb.DeliveryBody) {
	id := record.GetInfo().GetId()
	t.Add(
		Insert(DeliveryTable, DeliveryKey(id), Encode(record)),
		Insert(DeliveryTable, DeliveryBodyKey(id), EncodePacked(body, nil)),
		Insert(DeliveryTable, DeliveryListKey(id), nil),
	)
	t.Add(MoveTimer(DeliveryJob(t.Namespace, id), 0, record.GetTimerAt())...)
}

// WebhookSecretKey is in the DeliveryTable of NamespaceShard.
const WebhookSecretKey = "secret"

// LimitTable is in MeshShard. It has each namespace's limits, and a stamp that changes with them.
const LimitTable = "_limits"

// StampKey is the key of the stamp in LimitTable, and of the one in PermitTable.
const StampKey = "stamp"

const limits = "n/"

// LimitsKey is the key of a namespace's limits.
func LimitsKey(namespace string) string { return limits + namespace }

// ParseLimitsKey is the inverse of LimitsKey.
func ParseLimitsKey(key string) (namespace string) { return strings.TrimPrefix(key, limits) }

// AllLimits holds every LimitsKey.
func AllLimits() Span { return Prefix(limits) }

// PermitTable is in MeshShard. Its stamp guards each of the arbiter's commits.
//
//	h/<permit>/<owner>    a permit that is held
//	s/<until>/<id>        a start that counts against a rate
const PermitTable = "_permits"

// The prefixes of PermitTable's keys.
const (
	HeldPermits = "h/"
	Starts      = "s/"
)

// HeldPermitKey is the key of a permit that a coordinator holds.
func HeldPermitKey(id, owner string) string { return HeldPermits + id + "/" + owner }

// StartKey is the key of a start that counts until a time. id tells it from others.
func StartKey(until int64, id uint64) string { return Starts + Hex(uint64(until)) + "/" + Hex(id) }
