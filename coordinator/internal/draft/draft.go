// Package draft is a thread as it will be after its next commit: what is stored, with the writes since on top. A run,
// a state edit and the thread's loop all read and change the thread through it. It commits nothing, and reads no clock.
//
// A read blocks until the store answers. One that fails has found a damaged record, or the coordinator is stopping.
package draft

import (
	"context"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Graphs is the part of the registry that a thread needs. See versions.Chooser.
type Graphs interface {
	InThread(ctx context.Context, table *records.Thread, name, version string) (*spec.Graph, error)
	Resolve(ctx context.Context, namespace string, wish Wish) (*spec.Graph, error)
	Shape(namespace string, shape *pb.GraphSpec, factoryVersion string) (*spec.Graph, error)
	Tools(ctx context.Context, namespace string, names ...string) ([]*pb.ToolSpec, error)
}

// Config is what the drafts of all threads share.
type Config struct {
	Graphs Graphs
	Limits *limits.Limits
	// Random gives a new random number each time.
	Random func() uint64
}

// Thread is the draft of one thread. It is for one goroutine.
type Thread struct {
	config *Config
	ctx    context.Context
	table  *records.Thread
	// taken counts the table's gathered mutations that TakeWrites has handed out.
	taken int

	// record is nil if the thread does not exist. saved is the last one that went into the writes, or was read.
	record, saved *recordpb.Thread
	changed       bool
	// head is the newest top-level checkpoint, or nil.
	head *recordpb.Checkpoint
}

// New starts a draft from the thread's stored record and its newest checkpoint. Either may be nil.
func New(
	ctx context.Context, config *Config, table *records.Thread, record *recordpb.Thread, head *recordpb.Checkpoint,
) *Thread {
	return &Thread{config: config, ctx: ctx, table: table, record: proto.CloneOf(record), saved: record, head: head}
}

// TakeWrites hands out the writes since it was last called. Reads go on seeing them until Committed.
func (t *Thread) TakeWrites() []*pb.Mutation {
	writes := t.table.Mutations()[t.taken:]
	t.taken += len(writes)
	return slices.Clip(writes)
}

// HasWrites reports whether TakeWrites has any to hand out.
func (t *Thread) HasWrites() bool { return len(t.table.Mutations()) > t.taken }

// Committed says that the store has all the writes.
func (t *Thread) Committed() {
	t.table.Take()
	t.taken = 0
}

// SetTime gives the time of the changes that follow, and of their ids.
func (t *Thread) SetTime(now time.Time) { t.table.Now = now }

// NewID returns an id above every one that the thread has seen.
func (t *Thread) NewID() uint64 { return t.table.NewID() }

// ID is the thread's own id. It is empty if the thread does not exist.
func (t *Thread) ID() string { return t.record.GetInfo().GetId() }

// Head is the newest top-level checkpoint, or nil.
func (t *Thread) Head() *recordpb.Checkpoint { return t.head }

// Record is the thread's own record, or nil if it does not exist. To change it, use Touch.
func (t *Thread) Record() *recordpb.Thread { return t.record }

// Saved is the thread's record as it was read, or last went into the writes.
func (t *Thread) Saved() *recordpb.Thread { return t.saved }

// Create makes the thread exist, unless it does.
func (t *Thread) Create(id string) {
	if t.record != nil {
		return
	}
	info := &pb.Thread{Id: id, Status: pb.ThreadStatus_THREAD_STATUS_IDLE, CreatedAt: timestamppb.New(t.table.Now)}
	t.Replace(&recordpb.Thread{Info: info})
}

// Replace gives the thread a new record.
func (t *Thread) Replace(record *recordpb.Thread) {
	t.record = record
	t.changed = true
}

// Touch returns the record of a thread that exists, for changing.
func (t *Thread) Touch() *recordpb.Thread {
	t.record.Info.UpdatedAt = timestamppb.New(t.table.Now)
	t.changed = true
	return t.record
}

// Try runs change, and puts the thread's record back as it was if that fails. A change that fails must not have
// written anything else.
func (t *Thread) Try(change func() error) error {
	before := t.record
	changedBefore := t.changed
	t.record = proto.CloneOf(before)
	err := change()
	if err != nil {
		t.record = before
		t.changed = changedBefore
	}
	return err
}

// SaveRecord writes the thread's record if it has changed. wakeAt is when the thread next needs an owner, in Unix
// nanoseconds, or 0. handover is nil unless the owner lets go in the middle of a run.
func (t *Thread) SaveRecord(wakeAt int64, handover *recordpb.Handover) {
	if t.record == nil {
		return
	}
	sameHandover := handover == t.record.GetHandover() || proto.Equal(handover, t.record.GetHandover())
	if !t.changed && wakeAt == t.record.GetWakeAt() && sameHandover {
		return
	}
	t.record.WakeAt = wakeAt
	t.record.Handover = handover
	t.table.SaveInfo(t.saved, t.record)
	t.saved = proto.CloneOf(t.record)
	t.changed = false
}

// Delete drops the thread's tables whole, which the store frees in the background.
func (t *Thread) Delete() error {
	marks, err := t.table.Scan(t.ctx, records.Prefix(records.Replays))
	if err != nil {
		return err
	}
	t.dropMarkedEvents(marks)
	t.table.SaveInfo(t.saved, nil)
	t.table.Add(records.Drop(t.table.Table()))
	t.record = nil
	return nil
}

const receiptsKept = 16

// AddReceipt notes that the request with an idempotency key was carried out. checkpoint is what it made, or nil.
func (t *Thread) AddReceipt(key string, checkpoint *pb.CheckpointRef) {
	receipts := append(t.record.GetReceipts(), &recordpb.Receipt{Key: xxhash.Sum64String(key), Checkpoint: checkpoint})
	t.record.Receipts = receipts[max(0, len(receipts)-receiptsKept):]
	t.changed = true
}

// FindReceipt returns what the request with an idempotency key did to a thread, or nil.
func FindReceipt(record *recordpb.Thread, key string) *recordpb.Receipt {
	for _, receipt := range record.GetReceipts() {
		if key != "" && receipt.GetKey() == xxhash.Sum64String(key) {
			return receipt
		}
	}
	return nil
}
