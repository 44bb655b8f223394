package records

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/stepmesh/stepmesh/internal/base/lru"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	valueCacheBytes = 64 << 20
	scanPage        = 1000
	// readCopies is how often a page is in memory: as it was read, decoded, and in a reply.
	readCopies = 3
)

// DB is the store with what a process shares about it.
type DB struct {
	Store kv.Store
	IDs   IDs
	// values holds the latest value of large chains, so that a thread's next run need not read them.
	values *lru.Cache[chainKey, *value.Value]
	*shared
}

// shared is what a process knows of the store, by whichever connection.
type shared struct {
	// HasOlderReaders is set while a live coordinator reads only an earlier format, as in a rolling upgrade. Threads
	// are then stored in that format, which takes more room.
	HasOlderReaders atomic.Bool
	// HasOlderWriters is set while a live coordinator does not keep up the index of threads by their last change.
	HasOlderWriters atomic.Bool
	// FreeSpace, while it is set, is called when a full store refuses a commit. It reports whether it freed any.
	FreeSpace atomic.Pointer[func(context.Context) bool]
	// namespaces has a key for each one that this process has seen in use.
	namespaces sync.Map
	// skipped is how far Now is ahead, in nanoseconds.
	skipped atomic.Int64
}

// NewDB wraps a store.
func NewDB(store kv.Store) *DB {
	return &DB{Store: store, values: lru.New[chainKey, *value.Value](valueCacheBytes), shared: &shared{}}
}

// Through gives the same data by another connection.
func (db *DB) Through(store kv.Store) *DB {
	return &DB{Store: store, values: db.values, shared: db.shared}
}

// The values of Query.Reverse, for the functions that take it as an argument.
const (
	Ascending  = false
	Descending = true
)

// Query is a read.
type Query struct {
	Shard
	Table string
	Span
	Limit   int
	Reverse bool
}

func (q Query) operation() *pb.Operation {
	read := &pb.Read{
		Table:   q.Table,
		Start:   []byte(q.Start),
		End:     []byte(q.End),
		Limit:   uint32(q.Limit),
		Reverse: q.Reverse,
	}
	return &pb.Operation{Namespace: q.Namespace, Partition: q.Partition, Kind: &pb.Operation_Read{Read: read}}
}

// Read runs queries together. Each gives one page. If some fail, the others' pages are still good.
func (db *DB) Read(ctx context.Context, queries ...Query) ([]*pb.Outcome, error) {
	ops := make([]*pb.Operation, len(queries))
	for i, q := range queries {
		ops[i] = q.operation()
	}
	return db.do(ctx, ops)
}

func (db *DB) do(ctx context.Context, ops []*pb.Operation) ([]*pb.Outcome, error) {
	outcomes := db.Store.Do(ctx, ops...)
	size := 0
	for _, outcome := range outcomes {
		if outcome.GetError() != nil {
			return outcomes, fault.From(outcome.GetError())
		}
		size += outcome.SizeVT()
	}
	return outcomes, budget.Arrived(ctx, size, readCopies)
}

// Page runs one query. It may give fewer entries than the limit, if they are large.
func (db *DB) Page(ctx context.Context, q Query) (entries []*pb.Entry, more bool, err error) {
	outcomes, err := db.Read(ctx, q)
	if err != nil {
		return nil, false, err
	}
	return outcomes[0].GetEntries(), outcomes[0].GetMore(), nil
}

// Get reads one key, giving one entry or none.
func (db *DB) Get(ctx context.Context, shard Shard, table, key string) ([]*pb.Entry, error) {
	entries, _, err := db.Page(ctx, Query{Shard: shard, Table: table, Span: Key(key), Limit: 1})
	return entries, err
}

// Scan reads a whole span.
func (db *DB) Scan(ctx context.Context, shard Shard, table string, span Span) ([]*pb.Entry, error) {
	var all []*pb.Entry
	q := Query{Shard: shard, Table: table, Span: span, Limit: scanPage}
	for {
		entries, more, err := db.Page(ctx, q)
		all = append(all, entries...)
		if !more {
			return all, err
		}
		q = q.Past(entries)
	}
}

// Past is the query for what follows a page that is not empty.
func (q Query) Past(page []*pb.Entry) Query {
	last := string(page[len(page)-1].GetKey())
	if q.Reverse {
		q.End = last
	} else {
		q.Start = last + "\x00"
	}
	return q
}

// Everywhere runs a query in each partition.
func (db *DB) Everywhere(ctx context.Context, q Query) ([]*pb.Outcome, error) {
	queries := make([]Query, kv.Partitions)
	for i := range queries {
		q.Partition = uint32(i)
		queries[i] = q
	}
	return db.Read(ctx, queries...)
}

// Merged runs a query in each partition, and gives one page of them all, in order.
func (db *DB) Merged(ctx context.Context, q Query) (entries []*pb.Entry, more bool, err error) {
	wanted := q.Limit
	// Keys are spread evenly, so a few from each partition nearly always fill the page.
	q.Limit = min(wanted, 4+4*wanted/kv.Partitions)
	outcomes, err := db.Everywhere(ctx, q)
	// Outside this span, some partition has keys that have not been read.
	known := q.Span
	for _, outcome := range outcomes {
		entries = append(entries, outcome.GetEntries()...)
		if !outcome.GetMore() {
			continue
		}
		more = true
		rest := q.Past(outcome.GetEntries())
		if q.Reverse {
			known.Start = max(known.Start, rest.End)
		} else {
			known.End = min(known.End, rest.Start)
		}
	}
	entries = slices.DeleteFunc(entries, func(e *pb.Entry) bool { return !known.holds(e.GetKey()) })
	slices.SortFunc(entries, byKey)
	if q.Reverse {
		slices.Reverse(entries)
	}
	return entries[:min(wanted, len(entries))], more || len(entries) > wanted, err
}

// Count counts the entries of a span in all partitions of a namespace. It reads them if the store cannot count.
func (db *DB) Count(ctx context.Context, namespace, table string, span Span) (total uint64, _ error) {
	queries := make([]Query, kv.Partitions)
	for i := range queries {
		queries[i] = Query{Shard: Shard{namespace, uint32(i)}, Table: table, Span: span, Limit: scanPage}
	}
	for len(queries) > 0 {
		ops := make([]*pb.Operation, len(queries))
		for i, q := range queries {
			ops[i] = q.operation()
			ops[i].GetRead().Count = true
		}
		outcomes, err := db.do(ctx, ops)
		if err != nil {
			return 0, err
		}
		var unfinished []Query
		for i, outcome := range outcomes {
			total += outcome.GetCount() + uint64(len(outcome.GetEntries()))
			if outcome.GetMore() {
				unfinished = append(unfinished, queries[i].Past(outcome.GetEntries()))
			}
		}
		queries = unfinished
	}
	return total, nil
}

func byKey(a, b *pb.Entry) int { return slices.Compare(a.GetKey(), b.GetKey()) }

// ErrRefused means that a commit's guard did not hold.
var ErrRefused = errors.New("the record was changed by someone else")

// Commit applies a commit once. After an error with the code Unavailable, it may or may not have. One that is not
// urgent fails with StoreFull only when no more space can be freed.
func (db *DB) Commit(ctx context.Context, shard Shard, commit *pb.Commit) error {
	for {
		err := db.commitOnce(ctx, shard, commit)
		if commit.GetUrgent() || !fault.Is(err, fault.StoreFull) {
			return err
		}
		freeSpace := db.FreeSpace.Load()
		if freeSpace == nil {
			return err
		}
		freed := (*freeSpace)(ctx)
		if !freed {
			return err
		}
	}
}

func (db *DB) commitOnce(ctx context.Context, shard Shard, commit *pb.Commit) error {
	op := &pb.Operation{
		Namespace: shard.Namespace,
		Partition: shard.Partition,
		Kind:      &pb.Operation_Commit{Commit: commit},
	}
	outcome := db.Store.Do(ctx, op)[0]
	if outcome.GetRefused() {
		return ErrRefused
	}
	return fault.From(outcome.GetError())
}

const (
	defaultPageSize = 20
	maxPageSize     = 1000
)

// PageSize brings a caller's limit into range.
func PageSize(limit uint32) int {
	if limit == 0 {
		return defaultPageSize
	}
	return int(min(limit, maxPageSize))
}
