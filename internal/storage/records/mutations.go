package records

import (
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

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
	return &pb.Mutation{
		Kind:  pb.MutationKind_MUTATION_KIND_DELETE_RANGE,
		Table: table,
		Key:   []byte(span.Start),
		End:   []byte(span.End),
	}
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

// WakeJob is the job that wakes the thread.
func (a Address) WakeJob() *recordpb.Due {
	return &recordpb.Due{Namespace: a.Namespace, Kind: &recordpb.Due_Thread{Thread: a.Key}}
}

// EventsJob is the job that deletes a run's events.
func (a Address) EventsJob(runID string) *recordpb.Due {
	events := &recordpb.DueEvents{Thread: a.Key, RunId: runID}
	return &recordpb.Due{Namespace: a.Namespace, Kind: &recordpb.Due_Events{Events: events}}
}

// DropEvents deletes a run's events and their mark. It needs no guard once the run has ended.
func (a Address) DropEvents(runID string) []*pb.Mutation {
	return []*pb.Mutation{Drop(a.EventTable(runID)), Delete(a.Table(), Key(ReplayKey(runID)))}
}
