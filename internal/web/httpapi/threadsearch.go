package httpapi

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/base/paging"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// stateReaders is how many states one search reads at once.
const stateReaders = 8

type threadFilter struct {
	Metadata pattern  `json:"metadata"`
	Values   pattern  `json:"values"`
	Status   string   `json:"status" jsonschema:"enum=idle,enum=busy,enum=interrupted,enum=error"`
	IDs      []string `json:"ids"`
}

// indexSearch is the part of a filter, and of the user's own, that the coordinator's indexes answer. If it is exact,
// they find just the threads that match.
func (c *call) indexSearch(f threadFilter) (search *pb.SearchThreadsRequest, exact bool, _ error) {
	if err := oneOf("status", f.Status, slices.Sorted(maps.Keys(threadStatuses))...); err != nil {
		return nil, false, err
	}
	if len(f.IDs) > maxLimit {
		return nil, false, invalid("ids may name at most %d threads", maxLimit)
	}
	// The index finds equal values, and an object or a list need only be contained.
	isNested := func(m jsontext.Member) bool { return m.Value[0] == '{' || m.Value[0] == '[' }
	scalars := slices.DeleteFunc(jsontext.Members(f.Metadata.text), isNested)
	// The coordinator tries the last keys first, and a user's own threads are the shorter walk.
	indexed := agentserver.Merged(jsontext.Object(scalars...), jsontext.Object(c.visibleThreads.Required()...))
	// Neither filter can refuse a thread for having further keys, so what they make of these alone holds for all.
	exact = len(f.IDs) == 0 && f.Values.empty() && f.Metadata.in(indexed) && c.visibleThreads.Matches(indexed)
	search = &pb.SearchThreadsRequest{Namespace: c.namespace, Status: threadStatuses[f.Status], Metadata: indexed}
	return search, exact, nil
}

// matching lists threads in the search's order, unless the filter names them. It changes the search as it goes.
func (c *call) matching(f threadFilter, search *pb.SearchThreadsRequest) iter.Seq2[*thread, error] {
	found := paging.All(func(token string) ([]*pb.Thread, string, error) {
		search.PageToken = token
		page, err := c.Coordinator.SearchThreads(c.ctx, search)
		search.Limit = min(4*search.GetLimit(), maxLimit)
		search.Offset = 0
		return page.GetThreads(), page.GetNextPageToken(), err
	})
	if len(f.IDs) > 0 {
		ids := slices.Compact(slices.Sorted(slices.Values(f.IDs)))
		found = convert(listed(ids, nil), func(id string) (*pb.Thread, bool, error) {
			t, err := c.findThread(id)
			if fault.Is(err, fault.NotFound) {
				return nil, false, nil
			}
			return t, true, err
		})
	}
	return convert(found, func(t *pb.Thread) (*thread, bool, error) {
		shown := threadOf(t)
		hasStatus := f.Status == "" || f.Status == shown.Status
		keep := hasStatus && f.Metadata.in(shown.Metadata) && c.visibleThreads.Matches(shown.Metadata)
		if !keep || f.Values.empty() {
			return shown, keep, nil
		}
		defer c.hold.Release() // or a long search would count all that it has looked at
		withState, err := c.wholeThread(t, nil)
		return shown, err == nil && f.Values.in(withState.Values), err
	})
}

func (c *call) countThreads(body *threadFilter) (int, error) {
	search, exact, err := c.indexSearch(*body)
	if err != nil {
		return 0, err
	}
	if !exact {
		search.Limit = maxLimit
		return count(c.matching(*body, search))
	}
	counted, err := c.Coordinator.CountThreads(c.ctx, &pb.CountThreadsRequest{
		Namespace: search.GetNamespace(),
		Status:    search.GetStatus(),
		Metadata:  search.GetMetadata(),
	})
	return int(counted.GetCount()), err
}

type threadSearch struct {
	threadFilter
	pageRequest
	sortRequest
	Select  []string          `json:"select"`
	Extract map[string]string `json:"extract"`
}

func byUpdate(a, b *thread) int { return a.UpdatedAt.Compare(b.UpdatedAt) }

var threadOrders = map[string]func(a, b *thread) int{
	"thread_id":  func(a, b *thread) int { return cmp.Compare(a.ThreadID, b.ThreadID) },
	"status":     func(a, b *thread) int { return cmp.Compare(a.Status, b.Status) },
	"created_at": func(a, b *thread) int { return a.CreatedAt.Compare(b.CreatedAt) },
	"updated_at": byUpdate, "state_updated_at": byUpdate,
}

// indexedOrders are those in which the coordinator lists threads.
var indexedOrders = map[string]pb.ThreadOrder{
	"created_at":       pb.ThreadOrder_THREAD_ORDER_CREATED,
	"updated_at":       pb.ThreadOrder_THREAD_ORDER_UPDATED,
	"state_updated_at": pb.ThreadOrder_THREAD_ORDER_UPDATED,
}

// threadPage leaves as much of the sorting and the skipping as it can to the coordinator.
func (c *call) threadPage(body *threadSearch) ([]*thread, error) {
	search, exact, badFilter := c.indexSearch(body.threadFilter)
	badOrder := oneOf("sort_order", body.SortOrder, "asc", "desc")
	if err := cmp.Or(badFilter, badOrder); err != nil {
		return nil, err
	}
	order, isIndexed := indexedOrders[cmp.Or(body.SortBy, "created_at")]
	if !isIndexed || len(body.IDs) > 0 {
		search.Limit = maxLimit
		return take(c, body.pageRequest, sorted(body.sortRequest, threadOrders, c.matching(body.threadFilter, search)))
	}
	search.Order = order
	search.OldestFirst = body.SortOrder == "asc"
	search.Limit = body.batch()
	if exact {
		search.Offset = body.Offset
		search.Limit = pageRequest{Limit: body.Limit}.batch()
	}
	return takeAfter(c, body.pageRequest, int(search.GetOffset()), c.matching(body.threadFilter, search))
}

func (c *call) searchThreads(body *threadSearch) (longList[*thread], error) {
	wanted, err := parseExtraction(body.Extract)
	if err != nil {
		return nil, err
	}
	page, err := c.threadPage(body)
	if err != nil {
		return nil, err
	}
	found := listed(page, nil)
	if len(body.Select) == 0 || slices.ContainsFunc(body.Select, isOfState) || wanted.readsState() {
		found = c.withStates(page)
	}
	keys := slices.Sorted(slices.Values(body.Select))
	if len(keys) > 0 {
		keys = slices.Sorted(slices.Values(append(keys, "extracted")))
	}
	shown := convert(found, func(t *thread) ([]byte, bool, error) {
		t.Extracted = wanted.from(t)
		text := encodeKeys(t, keys)
		t.Extracted = nil // the page keeps its threads until all are sent
		return text, true, nil
	})
	return longList[*thread](shown), nil
}

// isOfState reports whether a key of a thread comes from its state.
func isOfState(key string) bool { return key == "values" || key == "interrupts" }

// withStates reads the threads' states a few at a time, and keeps none that it has passed on.
func (c *call) withStates(threads []*thread) iter.Seq2[*thread, error] {
	return func(yield func(*thread, error) bool) {
		for some := range slices.Chunk(threads, stateReaders) {
			var readers errgroup.Group
			for _, t := range some {
				readers.Go(func() error { return c.addState(t) })
			}
			if err := readers.Wait(); err != nil {
				yield(nil, err)
				return
			}
			for _, t := range some {
				goOn := yield(t, nil)
				if !goOn {
					return
				}
				t.Values = nil
			}
		}
	}
}
