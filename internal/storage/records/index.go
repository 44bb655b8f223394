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

func threadTerms(record *recordpb.Thread) []string {
	if record == nil || record.GetTemporary() {
		return nil
	}
	info := record.GetInfo()
	return terms(info.GetStatus(), info.GetGraph(), info.GetVersion(), info.GetMetadata())
}

func (t *Thread) indexKeys(record *recordpb.Thread) []string {
	keys := threadTerms(record)
	for i, term := range keys {
		keys[i] = t.indexKey(term, record.GetInfo().GetCreatedAt().AsTime())
	}
	return keys
}

// SaveInfo stores the thread's record, and brings its index and due entries up to date. Either
// record may be nil; a nil next leaves the deleting of the table to the caller.
func (t *Thread) SaveInfo(stored, next *recordpb.Thread) {
	if next != nil {
		t.Put(ThreadKey, next)
	}
	before := t.indexKeys(stored)
	after := t.indexKeys(next)
	for _, key := range before {
		if !slices.Contains(after, key) {
			t.Add(Delete(indexTable, Key(key)))
		}
	}
	for _, key := range after {
		if !slices.Contains(before, key) {
			t.Add(Insert(indexTable, key, nil))
		}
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

func hasTerms(record *recordpb.Thread, wanted []string) bool {
	has := threadTerms(record)
	for _, term := range wanted {
		if !slices.Contains(has, term) {
			return false
		}
	}
	return true
}

// searchRounds bounds the work of one call. The caller reads on from its page token.
const searchRounds = 10

// unindexedPage is how many threads a round reads for a filter that has no index.
const unindexedPage = 1000

// SearchThreads walks the index of the most selective filter, and checks the rest on each thread.
// The request's metadata must be clean JSON.
func (db *DB) SearchThreads(
	ctx context.Context, namespace string, request *pb.SearchThreadsRequest,
) (*pb.SearchThreadsResponse, error) {
	wanted := terms(request.GetStatus(), request.GetGraph(), request.GetVersion(), request.GetMetadata())
	prefix := termPrefix(wanted[len(wanted)-1])
	limit := PageSize(request.GetLimit())
	q := Query{Shard: Shard{Namespace: namespace}, Table: indexTable, Span: Prefix(prefix), Limit: limit}
	part := strings.ToLower(request.GetIdContains())
	if part != "" {
		q.Limit = max(limit, unindexedPage)
	}
	if token := request.GetPageToken(); token != "" {
		q.Start = Key(prefix + token).End
	}
	response := &pb.SearchThreadsResponse{}
	for range searchRounds {
		entries, more, err := db.Merged(ctx, q)
		if err != nil {
			return nil, err
		}
		reads := make([]Query, len(entries))
		for i, entry := range entries {
			address := Address{namespace, indexedThread(string(entry.GetKey()))}
			reads[i] = db.Thread(address).Query(Key(ThreadKey), 1, Ascending)
		}
		outcomes, err := db.Read(ctx, reads...)
		if err != nil {
			return nil, err
		}
		for i, outcome := range outcomes {
			// A damaged thread must not hide the others.
			record, _ := First[recordpb.Thread](outcome.GetEntries(), nil)
			named := strings.Contains(strings.ToLower(record.GetInfo().GetId()), part)
			if named && hasTerms(record, wanted) {
				response.Threads = append(response.Threads, record.GetInfo())
			}
			response.NextPageToken = string(entries[i].GetKey()[len(prefix):])
			if len(response.GetThreads()) == limit && (more || i < len(entries)-1) {
				return response, nil
			}
		}
		if !more {
			response.NextPageToken = ""
			break
		}
		q = q.Past(entries)
	}
	return response, nil
}
