package records

import (
	"context"
	"errors"
	"slices"

	"github.com/stepmesh/stepmesh/internal/base/lru"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	valueCacheBytes = 64 << 20
	scanPage        = 1000
)

// DB is the store with what a process shares about it.
type DB struct {
	Store kv.Store
	IDs   IDs
	// values holds the latest value of large chains, so that a thread's next run need not read them.
	values *lru.Cache[chainKey, *value.Value]
}

// NewDB wraps a store.
func NewDB(store kv.Store) *DB {
	return &DB{Store: store, values: lru.New[chainKey, *value.Value](valueCacheBytes)}
}

// Shard is one namespace's part of one partition: what a commit can touch.
type Shard struct {
	Namespace string
	Partition uint32
}

// Shard returns the thread's shard.
func (a Address) Shard() Shard { return Shard{a.Namespace, a.partition()} }

// Query is a read.
type Query struct {
	Shard
	Table string
	Span
	Limit   int
	Reverse bool
}

// Read runs queries together. Each gives one page. If some fail, the others' pages are still good.
func (db *DB) Read(ctx context.Context, queries ...Query) ([]*pb.Outcome, error) {
	ops := make([]*pb.Operation, len(queries))
	for i, q := range queries {
		ops[i] = &pb.Operation{Namespace: q.Namespace, Partition: q.Partition, Kind: &pb.Operation_Read{Read: &pb.Read{
			Table: q.Table, Start: []byte(q.Start), End: []byte(q.End), Limit: uint32(q.Limit), Reverse: q.Reverse,
		}}}
	}
	outcomes := db.Store.Do(ctx, ops...)
	for _, outcome := range outcomes {
		if outcome.GetError() != nil {
			return outcomes, fault.From(outcome.GetError())
		}
	}
	return outcomes, nil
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
	for q := (Query{Shard: shard, Table: table, Span: span, Limit: scanPage}); ; {
		entries, more, err := db.Page(ctx, q)
		if all = append(all, entries...); !more {
			return all, err
		}
		q = q.Past(entries)
	}
}

// Past is the query for what follows a page that is not empty.
func (q Query) Past(page []*pb.Entry) Query {
	if last := string(page[len(page)-1].GetKey()); q.Reverse {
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

// Merged runs a forward query in each partition, and gives one page of them all, in order.
func (db *DB) Merged(ctx context.Context, q Query) (entries []*pb.Entry, more bool, err error) {
	wanted := q.Limit
	// Keys are spread evenly, so a few from each partition nearly always fill the page.
	q.Limit = min(wanted, 4+4*wanted/kv.Partitions)
	outcomes, err := db.Everywhere(ctx, q)
	horizon := q.End
	for _, outcome := range outcomes {
		if entries = append(entries, outcome.GetEntries()...); outcome.GetMore() {
			horizon, more = min(horizon, q.Past(outcome.GetEntries()).Start), true
		}
	}
	entries = slices.DeleteFunc(entries, func(e *pb.Entry) bool { return string(e.GetKey()) >= horizon })
	slices.SortFunc(entries, byKey)
	return entries[:min(wanted, len(entries))], more || len(entries) > wanted, err
}

func byKey(a, b *pb.Entry) int { return slices.Compare(a.GetKey(), b.GetKey()) }

// ErrRefused means that a commit's guard did not hold.
var ErrRefused = errors.New("the record was changed by someone else")

// Commit applies a commit once. After an error with the code Unavailable, it may or may not have.
func (db *DB) Commit(ctx context.Context, shard Shard, commit *pb.Commit) error {
	outcome := db.Store.Do(ctx, &pb.Operation{Namespace: shard.Namespace, Partition: shard.Partition, Kind: &pb.Operation_Commit{Commit: commit}})[0]
	if outcome.GetRefused() {
		return ErrRefused
	}
	return fault.From(outcome.GetError())
}

// Guard replaces what a read of the key gave with next, which is nil to delete it.
func Guard(table, key string, read []*pb.Entry, next []byte) *pb.Guard {
	guard := &pb.Guard{Table: table, Key: []byte(key), Next: next}
	if len(read) > 0 {
		guard.Expect = read[0].GetValue()
	}
	return guard
}

// Put sets a key.
func Put(table, key string, record []byte) *pb.Mutation {
	return &pb.Mutation{Kind: pb.MutationKind_MUTATION_KIND_PUT, Table: table, Key: []byte(key), Value: record}
}

// Insert sets a key that is absent, or holds the same record.
func Insert(table, key string, record []byte) *pb.Mutation {
	return &pb.Mutation{Kind: pb.MutationKind_MUTATION_KIND_INSERT, Table: table, Key: []byte(key), Value: record}
}

// Delete removes a span.
func Delete(table string, span Span) *pb.Mutation {
	return &pb.Mutation{Kind: pb.MutationKind_MUTATION_KIND_DELETE_RANGE, Table: table, Key: []byte(span.Start), End: []byte(span.End)}
}

// Drop removes a table.
func Drop(table string) *pb.Mutation {
	return &pb.Mutation{Kind: pb.MutationKind_MUTATION_KIND_DROP_TABLE, Table: table}
}

// Schedule adds a job for the sweeper at a time in Unix nanoseconds.
func Schedule(at int64, job *recordpb.Due) *pb.Mutation {
	return Insert(DueTable, dueKey(at, job), Encode(job))
}

// Unschedule undoes Schedule.
func Unschedule(at int64, job *recordpb.Due) *pb.Mutation {
	return Delete(DueTable, Key(dueKey(at, job)))
}

func dueKey(at int64, job *recordpb.Due) string {
	identity := job.GetThread() + job.GetTable() + job.GetEvents().GetThread() + job.GetEvents().GetRunId() + job.GetItem().GetTable() + string(job.GetItem().GetKey())
	return Hex(uint64(at)) + "/" + AddressOf("", job.GetNamespace()+"/"+identity).Key
}

// WakeJob is the job that wakes the thread.
func (a Address) WakeJob() *recordpb.Due {
	return &recordpb.Due{Namespace: a.Namespace, Kind: &recordpb.Due_Thread{Thread: a.Key}}
}

// EventsJob is the job that deletes a run's events.
func (a Address) EventsJob(runID string) *recordpb.Due {
	return &recordpb.Due{Namespace: a.Namespace, Kind: &recordpb.Due_Events{Events: &recordpb.DueEvents{Thread: a.Key, RunId: runID}}}
}

// PageSize brings a caller's limit into range.
func PageSize(limit uint32) int {
	if limit == 0 {
		return 20
	}
	return int(min(limit, 1000))
}
