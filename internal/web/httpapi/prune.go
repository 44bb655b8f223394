package httpapi

import (
	"errors"
	"iter"
	"net/http"
	"slices"

	"github.com/stepmesh/stepmesh/internal/access/metafilter"
	"github.com/stepmesh/stepmesh/internal/base/paging"
	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type threadPruning struct {
	ThreadIDs []string `json:"thread_ids" jsonschema:"required"`
	Strategy  string   `json:"strategy" jsonschema:"enum=delete,enum=keep_latest"`
}

func (b *threadPruning) check() error {
	switch {
	case b.ThreadIDs == nil:
		return invalid("thread_ids is required")
	case len(b.ThreadIDs) > maxLimit:
		return invalid("thread_ids may name at most %d threads", maxLimit)
	case slices.Contains(b.ThreadIDs, ""):
		return invalid("thread_ids must not hold an empty id")
	}
	return oneOf("strategy", b.Strategy, deleteWhole, keepLatest)
}

type pruned struct {
	Count int `json:"pruned_count"`
}

// pruneThreads asks the project about every thread before it changes any. It passes over one that is missing,
// unless the user has a filter: that refuses the request, as a hidden thread does.
func (c *call) pruneThreads(body *threadPruning) (result pruned, _ error) {
	var allowed []*call
	for _, id := range slices.Compact(slices.Sorted(slices.Values(body.ThreadIDs))) {
		one := c.about(id, "")
		if err := one.authorizeIfGuarded(one.threadOperation("delete", nil)); err != nil {
			return result, err
		}
		if one.visibleThreads != nil {
			if err := one.requireThread(); fault.Is(err, fault.NotFound) {
				return result, err
			}
		}
		allowed = append(allowed, one)
	}
	for _, one := range allowed {
		err := one.prune(body.Strategy)
		c.hold.Bind()
		if err == nil {
			result.Count++
		} else if !fault.Is(err, fault.NotFound) {
			return result, err
		}
	}
	return result, nil
}

func (c *call) prune(strategy string) (err error) {
	if strategy != keepLatest {
		_, err = c.deleteThread(nil)
		return err
	}
	_, err = c.Coordinator.PutThread(c.ctx, &pb.PutThreadRequest{
		Namespace: c.namespace,
		ThreadId:  c.threadID(),
		Trim:      true,
		Filter:    c.writeFilter(),
	})
	return err
}

// threads lists all that a search finds, whoever's they are. It holds one page at a time.
func (c *call) threads(search *pb.SearchThreadsRequest) iter.Seq2[*pb.Thread, error] {
	search.Namespace = c.namespace
	search.Limit = maxLimit
	return paging.All(func(token string) ([]*pb.Thread, string, error) {
		c.hold.Release()
		search.PageToken = token
		page, err := c.Coordinator.SearchThreads(c.ctx, search)
		return page.GetThreads(), page.GetNextPageToken(), err
	})
}

// isOutOfReach reports whether a thread that a search has found has gone since, or is not the user's to touch.
func isOutOfReach(err error) bool {
	denied, isDenied := errors.AsType[*hooks.Denied](err)
	return isDenied && denied.GetStatus() < http.StatusInternalServerError || fault.Is(err, fault.NotFound)
}

// deleteThreadsOf deletes those threads of an assistant that the user may delete.
func (c *call) deleteThreadsOf(a *pb.Assistant) error {
	label := encode(fields{"assistant_id": a.GetId()})
	labelled, err := metafilter.Parse(label)
	if err != nil {
		return err
	}
	for t, err := range c.threads(&pb.SearchThreadsRequest{Metadata: label}) {
		if err != nil {
			return err
		}
		one := c.about(t.GetId(), "")
		one.visibleThreads = labelled // another assistant may run on it meanwhile
		err = one.authorizeIfGuarded(one.threadOperation("delete", nil))
		if err == nil {
			_, err = one.deleteThread(nil)
			c.hold.Bind()
		}
		if err != nil && !isOutOfReach(err) {
			return err
		}
	}
	return nil
}
