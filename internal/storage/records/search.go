package records

import (
	"context"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// searchRounds bounds the work of one call. The caller reads on from its page token.
const searchRounds = 10

// SearchThreads walks the index of the most selective filter, and checks the rest on each thread.
// The request's metadata must be clean JSON.
func (db *DB) SearchThreads(
	ctx context.Context, namespace string, request *pb.SearchThreadsRequest,
) (*pb.SearchThreadsResponse, error) {
	if _, known := pb.ThreadOrder_name[int32(request.GetOrder())]; !known {
		return nil, fault.New(fault.InvalidArgument, "threads cannot be listed in the order %v", request.GetOrder())
	}
	w := &walk{
		db:          db,
		namespace:   namespace,
		wanted:      terms(request.GetStatus(), request.GetGraph(), request.GetVersion(), request.GetMetadata()),
		idPart:      strings.ToLower(request.GetIdContains()),
		byChange:    request.GetOrder() == pb.ThreadOrder_THREAD_ORDER_UPDATED,
		oldestFirst: request.GetOldestFirst(),
		unseen:      request.GetUnseenRuns(),
		after:       request.GetPageToken(),
	}
	if w.unseen && w.byChange {
		return nil, fault.New(fault.InvalidArgument, "threads with unseen runs can only be listed by their creation")
	}
	if request.GetCancelled() {
		if len(w.wanted) > 1 || w.byChange || w.unseen {
			return nil, fault.New(fault.InvalidArgument, "a search for cancelled threads takes no other filter")
		}
		w.wanted = []string{cancelledTerm}
	}
	offset := int(request.GetOffset())
	limit := PageSize(request.GetLimit())
	if !w.byChange {
		return w.list(ctx, offset, limit)
	}
	indexed, err := db.IsIndexed(ctx, namespace)
	if err != nil {
		return nil, err
	}
	if !indexed {
		return w.listUnindexed(ctx, offset, limit)
	}
	response, err := w.list(ctx, offset, limit)
	// A thread may have changed since its entry was read.
	slices.SortStableFunc(response.GetThreads(), func(a, b *pb.Thread) int {
		return w.compare(w.positionOf(a), w.positionOf(b))
	})
	return response, err
}

// list gives a page of the threads that match.
func (w *walk) list(ctx context.Context, offset, limit int) (*pb.SearchThreadsResponse, error) {
	if offset > 0 && w.isExact() {
		if err := w.skip(ctx, offset); err != nil {
			return nil, err
		}
		offset = 0
	}
	response := &pb.SearchThreadsResponse{}
	listed := map[string]bool{}
	size := min(offset+limit, scanPage)
	if w.idPart != "" {
		size = scanPage
	}
	// A page token cannot say how much of an offset is left, so those rounds do not count.
	for rounds := 0; !w.ended && (rounds < searchRounds || offset > 0); rounds++ {
		positions, threads, err := w.nextThreads(ctx, size)
		if err != nil {
			return nil, err
		}
		for i, thread := range threads {
			if thread == nil || listed[thread.GetId()] {
				continue
			}
			if offset > 0 {
				offset--
				continue
			}
			listed[thread.GetId()] = true
			response.Threads = append(response.Threads, thread)
			if len(response.GetThreads()) == limit && (!w.ended || i < len(threads)-1) {
				response.NextPageToken = positions[i]
				return response, nil
			}
		}
		if !w.isExact() {
			size = min(2*size, scanPage)
		}
	}
	if !w.ended {
		response.NextPageToken = w.after
	}
	return response, nil
}

// listUnindexed is list by the last change, for as long as that index may lack threads. It reads all that match.
func (w *walk) listUnindexed(ctx context.Context, offset, limit int) (*pb.SearchThreadsResponse, error) {
	// One more than the page shows whether another follows.
	wanted := offset + limit + 1
	var first []string
	trim := func() {
		slices.SortFunc(first, w.compare)
		first = first[:min(len(first), wanted)]
	}
	all := &walk{db: w.db, namespace: w.namespace, wanted: w.wanted, idPart: w.idPart}
	err := all.each(ctx, func(thread *pb.Thread) {
		if position := w.positionOf(thread); w.after == "" || w.compare(position, w.after) > 0 {
			first = append(first, position)
		}
		if len(first) > 2*wanted {
			trim()
		}
	})
	if err != nil {
		return nil, err
	}
	trim()
	page := first[min(offset, len(first)):]
	response := &pb.SearchThreadsResponse{}
	if len(page) > limit {
		page = page[:limit]
		response.NextPageToken = page[limit-1]
	}
	threads, err := w.threadsAt(ctx, page)
	response.Threads = slices.DeleteFunc(threads, func(thread *pb.Thread) bool { return thread == nil })
	return response, err
}

// CountThreads has the store count the index of one filter. With several, it reads the threads of the most selective.
// The request's metadata must be clean JSON.
func (db *DB) CountThreads(ctx context.Context, namespace string, request *pb.CountThreadsRequest) (uint64, error) {
	wanted := terms(request.GetStatus(), request.GetGraph(), request.GetVersion(), request.GetMetadata())
	w := &walk{db: db, namespace: namespace, wanted: wanted}
	if w.isExact() {
		return db.Count(ctx, namespace, indexTable, Prefix(w.prefixes()[0]))
	}
	var count uint64
	err := w.each(ctx, func(*pb.Thread) { count++ })
	return count, err
}

// Infos reads the records of threads together. One that is missing or damaged is nil, so that it hides no others.
func (db *DB) Infos(ctx context.Context, addresses []Address) ([]*recordpb.Thread, error) {
	reads := make([]Query, len(addresses))
	for i, address := range addresses {
		reads[i] = db.Thread(address).Query(Key(ThreadKey), 1, Ascending)
	}
	outcomes, err := db.Read(ctx, reads...)
	if err != nil {
		return nil, err
	}
	found := make([]*recordpb.Thread, len(addresses))
	for i, outcome := range outcomes {
		found[i], _ = First[recordpb.Thread](outcome.GetEntries(), nil)
	}
	return found, nil
}
