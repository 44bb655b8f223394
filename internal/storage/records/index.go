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
	all := []string{"all"}
	add := func(applies bool, kind, text string) {
		if applies {
			all = append(all, kind+AddressOf("", text).Key[:16])
		}
	}
	rare := status != pb.ThreadStatus_THREAD_STATUS_UNSPECIFIED && status != pb.ThreadStatus_THREAD_STATUS_IDLE
	add(status == pb.ThreadStatus_THREAD_STATUS_IDLE, "s", status.String())
	add(graph != "", "g", graph)
	add(rare, "s", status.String())
	add(version != "", "v", spec.Registered(version))
	for _, m := range jsontext.Members(metadata) {
		add(true, "m", string(jsontext.Quote(m.Key))+string(jsontext.Canonical(m.Value)))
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

// indexKeys sort newest first under each term.
func (t *Thread) indexKeys(record *recordpb.Thread) []string {
	keys := threadTerms(record)
	for i, term := range keys {
		keys[i] = term + "/" + Hex(^uint64(record.GetInfo().GetCreatedAt().AsTime().UnixNano())) + "/" + t.Key
	}
	return keys
}

// SaveInfo stores the thread's record, and brings its index and due entries up to date. Either
// record may be nil; a nil next leaves the deleting of the table to the caller.
func (t *Thread) SaveInfo(stored, next *recordpb.Thread) {
	if next != nil {
		t.Put(ThreadKey, next)
	}
	before, after := t.indexKeys(stored), t.indexKeys(next)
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
	if was, is := stored.GetWakeAt(), next.GetWakeAt(); was != is {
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
	for q, more := (Query{Shard: t.Shard(), Table: indexTable, Span: Prefix(""), Limit: scanPage}), true; more; {
		var page []*pb.Entry
		var err error
		if page, more, err = t.Page(ctx, q); err != nil {
			return err
		}
		for _, entry := range page {
			if key := string(entry.GetKey()); strings.HasSuffix(key, "/"+t.Key) {
				t.Add(Delete(indexTable, Key(key)))
			}
		}
		if more {
			q = q.Past(page)
		}
	}
	return nil
}

// searchRounds bounds the work of one call. The caller reads on from its page token.
const searchRounds = 10

// unindexedPage is how many threads a round reads for a filter that has no index.
const unindexedPage = 1000

// SearchThreads walks the index of the most selective filter, and checks the rest on each thread.
// The request's metadata must be clean JSON.
func (db *DB) SearchThreads(ctx context.Context, namespace string, request *pb.SearchThreadsRequest) (*pb.SearchThreadsResponse, error) {
	wanted := terms(request.GetStatus(), request.GetGraph(), request.GetVersion(), request.GetMetadata())
	prefix, limit := wanted[len(wanted)-1]+"/", PageSize(request.GetLimit())
	q := Query{Shard: Shard{Namespace: namespace}, Table: indexTable, Span: Prefix(prefix), Limit: limit}
	part := strings.ToLower(request.GetIdContains())
	if part != "" {
		q.Limit = max(limit, unindexedPage)
	}
	if token := request.GetPageToken(); token != "" {
		q.Start = prefix + token + "\x00"
	}
	response := &pb.SearchThreadsResponse{}
	for range searchRounds {
		entries, more, err := db.Merged(ctx, q)
		if err != nil {
			return nil, err
		}
		reads := make([]Query, len(entries))
		for i, entry := range entries {
			key := string(entry.GetKey())
			reads[i] = db.Thread(Address{namespace, key[strings.LastIndex(key, "/")+1:]}).Query(Key(ThreadKey), 1, false)
		}
		outcomes, err := db.Read(ctx, reads...)
		if err != nil {
			return nil, err
		}
		for i, outcome := range outcomes {
			// A damaged thread must not hide the others.
			record, _ := First[recordpb.Thread](outcome.GetEntries(), nil)
			named := strings.Contains(strings.ToLower(record.GetInfo().GetId()), part)
			if has := threadTerms(record); named && !slices.ContainsFunc(wanted, func(term string) bool { return !slices.Contains(has, term) }) {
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
