package records

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Thread reads a thread's table and gathers writes to it. Reads see the writes that have been
// gathered. It is for one goroutine.
type Thread struct {
	Address
	db     *DB
	table  string
	staged bool
	// Now is the time that new ids go by. Whoever writes to the thread keeps it up to date.
	Now time.Time
	// Repeat, if set, makes each read, and may repeat one that fails.
	Repeat func(ctx context.Context, read func() error) error

	mutations []*pb.Mutation
	index     folderIndex
	size      int
	lastID    uint64
}

// Thread opens a thread, which need not exist.
func (db *DB) Thread(address Address) *Thread {
	return &Thread{Address: address, db: db, table: address.Table()}
}

// Staged opens a table that may become a thread's. Its values are not cached.
func (db *DB) Staged(address Address, table string) *Thread {
	return &Thread{Address: address, db: db, table: table, staged: true}
}

// Table is the name of the thread's own table.
func (t *Thread) Table() string { return t.table }

// MayPack reports whether every coordinator can read what is stored in the newest format.
func (t *Thread) MayPack() bool { return !t.db.HasOlderReaders.Load() }

// pack is [EncodePacked] if that may be used.
func (t *Thread) pack(message proto.Message, sources []*value.Value) []byte {
	if !t.MayPack() {
		return Encode(message)
	}
	return EncodePacked(message, sources)
}

// NewID returns an id above every one that the thread has seen.
func (t *Thread) NewID() uint64 {
	t.lastID = t.db.IDs.After(t.Now, t.lastID)
	return t.lastID
}

// Saw tells the thread of an id that is stored, whose maker's clock may have been ahead.
func (t *Thread) Saw(id uint64) { t.lastID = max(t.lastID, id) }

// Add gathers mutations of any table in the thread's shard.
func (t *Thread) Add(mutations ...*pb.Mutation) {
	for _, m := range mutations {
		t.size += len(m.GetKey()) + len(m.GetValue())
	}
	t.mutations = append(t.mutations, mutations...)
}

// Put sets a key of the thread's table.
func (t *Thread) Put(key string, record proto.Message) { t.Add(Put(t.table, key, Encode(record))) }

// Insert is Put for a key that is absent.
func (t *Thread) Insert(key string, record proto.Message) {
	t.Add(Insert(t.table, key, Encode(record)))
}

// Delete removes a span of the thread's table.
func (t *Thread) Delete(span Span) {
	if span.Start < span.End {
		t.Add(Delete(t.table, span))
	}
}

// Gathered is about how many bytes of mutations there are. It is 0 only if there are none.
func (t *Thread) Gathered() int { return t.size + len(t.mutations) }

// Mutations lists the gathered mutations, in order. Do not change them.
func (t *Thread) Mutations() []*pb.Mutation { return t.mutations }

// Take returns the gathered mutations and forgets them.
func (t *Thread) Take() []*pb.Mutation {
	mutations := t.mutations
	t.mutations = nil
	t.index = folderIndex{}
	t.size = 0
	return mutations
}

// Query is a read of the thread's table.
func (t *Thread) Query(span Span, limit int, reverse bool) Query {
	return Query{t.Shard(), t.table, span, limit, reverse}
}

// Page runs a query against the store alone.
func (t *Thread) Page(ctx context.Context, q Query) (entries []*pb.Entry, more bool, err error) {
	if t.Repeat == nil {
		return t.db.Page(ctx, q)
	}
	err = t.Repeat(ctx, func() (err error) {
		entries, more, err = t.db.Page(ctx, q)
		return err
	})
	return entries, more, err
}

// Get reads one key, giving one entry or none.
func (t *Thread) Get(ctx context.Context, key string) ([]*pb.Entry, error) {
	return t.Range(ctx, Key(key), 1, Ascending)
}

// Scan reads a whole span.
func (t *Thread) Scan(ctx context.Context, span Span) ([]*pb.Entry, error) {
	return t.Range(ctx, span, noLimit, Ascending)
}

// last reads the last key of a span, giving one entry or none.
func (t *Thread) last(ctx context.Context, span Span) ([]*pb.Entry, error) {
	return t.Range(ctx, span, 1, Descending)
}

const noLimit = 0

// Range reads up to limit entries of a span, or all if limit is 0.
func (t *Thread) Range(ctx context.Context, span Span, limit int, reverse bool) ([]*pb.Entry, error) {
	written, deleted := t.gatheredIn(span)
	q := t.Query(span, scanPage, reverse)
	if limit > 0 {
		q.Limit = min(limit, scanPage)
	}
	var found []*pb.Entry
	for more := span.Start < span.End; more && (limit == noLimit || len(found) < limit); {
		var page []*pb.Entry
		var err error
		page, more, err = t.Page(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			isDeleted := slices.ContainsFunc(deleted, func(s Span) bool { return s.holds(entry.GetKey()) })
			if written[string(entry.GetKey())] == nil && !isDeleted {
				found = append(found, entry)
			}
		}
		if more {
			q = q.Past(page)
		}
	}
	if len(written) > 0 {
		found = slices.AppendSeq(found, maps.Values(written))
		slices.SortFunc(found, byKey)
		if reverse {
			slices.Reverse(found)
		}
	}
	if limit > 0 {
		found = found[:min(limit, len(found))]
	}
	return found, nil
}

// Info returns the thread's record, or nil.
func (t *Thread) Info(ctx context.Context) (*recordpb.Thread, error) {
	return First[recordpb.Thread](t.Get(ctx, ThreadKey))
}

// Run returns a run's record, or nil.
func (t *Thread) Run(ctx context.Context, id string) (*recordpb.Run, error) {
	return First[recordpb.Run](t.Get(ctx, RunKey(id)))
}

// RunLink is the record that lists a run under RunOrder or RunQueue.
func RunLink(id string) *pb.Run { return &pb.Run{Id: id} }
