package records

import (
	"context"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// terms lists what a thread is indexed under, or what a filter asks for, least selective first.
func terms(status pb.ThreadStatus, graph, version string, metadata []byte) []string {
	all := []string{allTerm}
	// Most threads are idle, so that status narrows a search less than a graph does.
	idle := status == pb.ThreadStatus_THREAD_STATUS_IDLE
	if idle {
		all = append(all, term(statusTerm, status.String()))
	}
	if graph != "" {
		all = append(all, term(graphTerm, graph))
	}
	if status != pb.ThreadStatus_THREAD_STATUS_UNSPECIFIED && !idle {
		all = append(all, term(statusTerm, status.String()))
	}
	if version != "" {
		all = append(all, term(versionTerm, spec.Registered(version)))
	}
	for _, m := range jsontext.Members(metadata) {
		all = append(all, term(metadataTerm, string(jsontext.Quote(m.Key))+string(jsontext.Canonical(m.Value))))
	}
	return all
}

func threadTerms(record *recordpb.Thread) (all []string) {
	info := record.GetInfo()
	if record != nil && !record.GetTemporary() {
		all = terms(info.GetStatus(), info.GetGraph(), info.GetVersion(), info.GetMetadata())
	}
	if info.GetCancelled() && info.GetStatus() == pb.ThreadStatus_THREAD_STATUS_IDLE && !record.GetTemporary() {
		all = append(all, cancelledTerm)
	}
	if info.GetDelayedUntil() != nil || info.GetHeldRuns() > 0 || record.GetTemporary() && record.GetActiveRun() != "" {
		all = append(all, unseenTerm)
	}
	return all
}

// isIndexedByChange reports whether a term lists its threads by their last change too. Each that does costs a run two
// moves of an entry.
func isIndexedByChange(term string) bool {
	return term != unseenTerm && term != cancelledTerm && !strings.HasPrefix(term, versionTerm)
}

// indexKeys lists a record's entries by its creation, and those by its last change.
func (a Address) indexKeys(record *recordpb.Thread) (created, changed []string) {
	info := record.GetInfo()
	for _, term := range threadTerms(record) {
		created = append(created, a.indexKey(term, info.GetCreatedAt().AsTime()))
		if isIndexedByChange(term) {
			changed = append(changed, a.indexKey(byChange+term, info.GetUpdatedAt().AsTime()))
		}
	}
	return created, changed
}

// reindexing gives the mutations that turn some index entries into others.
func reindexing(before, after []string) (mutations []*pb.Mutation) {
	for _, key := range before {
		if !slices.Contains(after, key) {
			mutations = append(mutations, Delete(indexTable, Key(key)))
		}
	}
	for _, key := range after {
		if !slices.Contains(before, key) {
			mutations = append(mutations, Insert(indexTable, key, nil))
		}
	}
	return mutations
}

// SaveInfo stores the thread's record, and brings its indexes, its job and its timer up to date. Either
// record may be nil; a nil next leaves the deleting of the table to the caller.
func (t *Thread) SaveInfo(stored, next *recordpb.Thread) {
	if next != nil {
		t.Put(ThreadKey, next)
		t.db.NoteNamespace(t.Namespace)
	}
	before := slices.Concat(t.indexKeys(stored))
	after := slices.Concat(t.indexKeys(next))
	t.Add(reindexing(before, after)...)
	if TimerAt(stored) != TimerAt(next) {
		t.Add(MoveTimer(t.WakeJob(), TimerAt(stored), TimerAt(next))...)
	}
	if len(stored.GetInfo().GetAwaitedEvents()) > 0 || len(next.GetInfo().GetAwaitedEvents()) > 0 {
		t.Add(t.reawaiting(stored.GetInfo(), next.GetInfo())...)
	}
	was := stored.GetWakeAt()
	is := next.GetWakeAt()
	if was != is {
		if was != 0 {
			t.Add(Unschedule(was, t.WakeJob()))
		}
		if is != 0 {
			t.Add(Schedule(is, t.WakeJob()))
		}
	}
}

// Unindex removes the index entries of a thread whose record cannot say which they are. It reads
// the partition's whole index.
func (t *Thread) Unindex(ctx context.Context) error {
	q := Query{Shard: t.Shard(), Table: indexTable, Span: WholeTable(), Limit: scanPage}
	for {
		page, more, err := t.Page(ctx, q)
		if err != nil {
			return err
		}
		for _, entry := range page {
			if key := string(entry.GetKey()); indexedThread(key) == t.Key {
				t.Add(Delete(indexTable, Key(key)))
			}
		}
		if !more {
			return nil
		}
		q = q.Past(page)
	}
}
