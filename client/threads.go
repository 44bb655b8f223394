package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/internal/base/paging"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// StateOptions say which state to read. The zero value reads the thread's newest.
type StateOptions struct {
	Checkpoint *pb.CheckpointRef
	// Subgraphs fills in the state of each task that is a graph, or has called one.
	Subgraphs bool
}

// State returns a thread's state, with its pending tasks and interrupts. See [Decode].
func (c *Client) State(ctx context.Context, thread string, options StateOptions) (*pb.State, error) {
	response, err := call(ctx, c, c.api.GetState, &pb.GetStateRequest{
		Namespace:  c.config.Namespace,
		ThreadId:   thread,
		Checkpoint: options.Checkpoint,
		Subgraphs:  options.Subgraphs,
	})
	return response.GetState(), err
}

// Decode turns the JSON in a state, an event or an interrupt into a T.
func Decode[T any](text []byte) (T, error) {
	var out T
	if err := json.Unmarshal(text, &out); err != nil {
		return out, fmt.Errorf("decoding a %T: %w", out, err)
	}
	return out, nil
}

// HistoryOptions narrow what History yields.
type HistoryOptions struct {
	// NS names a nested graph. It is the checkpoint_ns of a task or a call.
	NS string
	// Before is a checkpoint id: only older ones follow.
	Before string
}

// History yields a thread's checkpoints on all branches, newest first. Each has the tasks that
// followed it, with their results, questions, attempts and calls.
func (c *Client) History(ctx context.Context, thread string, options HistoryOptions) iter.Seq2[*pb.State, error] {
	return paging.All(func(token string) ([]*pb.State, string, error) {
		response, err := call(ctx, c, c.api.ListHistory, &pb.ListHistoryRequest{
			Namespace:    c.config.Namespace,
			ThreadId:     thread,
			CheckpointNs: options.NS,
			PageToken:    cmp.Or(token, options.Before),
		})
		return response.GetStates(), response.GetNextPageToken(), err
	})
}

// ThreadSettings are what can be set on a thread.
type ThreadSettings struct {
	// Metadata sets these keys. A nil value deletes its key.
	Metadata map[string]any
	// Retention, unless nil, replaces the thread's own.
	Retention *pb.Retention
}

// PutThread creates a thread or changes its settings. An empty id makes a new one.
func (c *Client) PutThread(ctx context.Context, thread string, settings ThreadSettings) (*pb.Thread, error) {
	var e encoder
	request := &pb.PutThreadRequest{
		Namespace: c.config.Namespace,
		ThreadId:  cmp.Or(thread, uuid.NewString()),
		Metadata:  e.metadata(settings.Metadata),
		Retention: settings.Retention,
	}
	if e.err != nil {
		return nil, e.err
	}
	response, err := call(ctx, c, c.api.PutThread, request)
	return response.GetThread(), err
}

// Thread returns a thread.
func (c *Client) Thread(ctx context.Context, thread string) (*pb.Thread, error) {
	response, err := call(ctx, c, c.api.GetThread, &pb.GetThreadRequest{
		Namespace: c.config.Namespace,
		ThreadId:  thread,
	})
	return response.GetThread(), err
}

// ThreadFilter picks threads. Empty fields match any.
type ThreadFilter struct {
	Status         pb.ThreadStatus
	Graph, Version string
	Metadata       map[string]any
}

// Threads yields the threads that match, newest first.
func (c *Client) Threads(ctx context.Context, filter ThreadFilter) iter.Seq2[*pb.Thread, error] {
	return c.SortedThreads(ctx, filter, ThreadOrder{})
}

// ThreadOrder is the order of a list of threads. The zero value starts with the one that was created last.
type ThreadOrder struct {
	// ByUpdate goes by the time of the last change. A thread that changes meanwhile may be missed, or come twice.
	ByUpdate    bool
	OldestFirst bool
}

// SortedThreads is [Client.Threads] in any order.
func (c *Client) SortedThreads(
	ctx context.Context, filter ThreadFilter, order ThreadOrder,
) iter.Seq2[*pb.Thread, error] {
	return c.searchThreads(ctx, filter, func(request *pb.SearchThreadsRequest) {
		request.OldestFirst = order.OldestFirst
		if order.ByUpdate {
			request.Order = pb.ThreadOrder_THREAD_ORDER_UPDATED
		}
	})
}

// ThreadsWithRuns yields the threads that match and have an active, queued or delayed run. Unlike [Client.Threads], it
// finds temporary threads too.
func (c *Client) ThreadsWithRuns(ctx context.Context, filter ThreadFilter) iter.Seq2[*pb.Thread, error] {
	searches := []iter.Seq2[*pb.Thread, error]{
		c.searchThreads(ctx, filter, func(request *pb.SearchThreadsRequest) { request.UnseenRuns = true }),
	}
	filter.Status = cmp.Or(filter.Status, pb.ThreadStatus_THREAD_STATUS_BUSY)
	if filter.Status == pb.ThreadStatus_THREAD_STATUS_BUSY {
		// It comes second, so as to find a thread whose delay ends during the first search.
		searches = append(searches, c.Threads(ctx, filter))
	}
	return func(yield func(*pb.Thread, error) bool) {
		listed := map[string]bool{}
		for _, search := range searches {
			for thread, err := range search {
				if err == nil && listed[thread.GetId()] {
					continue
				}
				listed[thread.GetId()] = true
				wantsMore := yield(thread, err)
				if !wantsMore || err != nil {
					return
				}
			}
		}
	}
}

func (c *Client) searchThreads(
	ctx context.Context, filter ThreadFilter, adjust func(*pb.SearchThreadsRequest),
) iter.Seq2[*pb.Thread, error] {
	return paging.All(func(token string) ([]*pb.Thread, string, error) {
		var e encoder
		request := &pb.SearchThreadsRequest{
			Namespace: c.config.Namespace, Status: filter.Status, Graph: filter.Graph, Version: filter.Version,
			Metadata: e.metadata(filter.Metadata), Limit: 50, PageToken: token,
		}
		if e.err != nil {
			return nil, "", e.err
		}
		adjust(request)
		response, err := call(ctx, c, c.api.SearchThreads, request)
		return response.GetThreads(), response.GetNextPageToken(), err
	})
}

// CountThreads counts the threads that match.
func (c *Client) CountThreads(ctx context.Context, filter ThreadFilter) (int, error) {
	var e encoder
	request := &pb.CountThreadsRequest{
		Namespace: c.config.Namespace, Status: filter.Status, Graph: filter.Graph, Version: filter.Version,
		Metadata: e.metadata(filter.Metadata),
	}
	if e.err != nil {
		return 0, e.err
	}
	response, err := call(ctx, c, c.api.CountThreads, request)
	return int(response.GetCount()), err
}

// CopyThread makes a new thread with the whole history of another. An empty copyID makes a new one.
func (c *Client) CopyThread(ctx context.Context, thread, copyID string) (*pb.Thread, error) {
	response, err := call(ctx, c, c.api.CopyThread, &pb.CopyThreadRequest{
		Namespace:      c.config.Namespace,
		ThreadId:       thread,
		NewThreadId:    cmp.Or(copyID, uuid.NewString()),
		IdempotencyKey: rand.Text(),
	})
	return response.GetThread(), err
}

// DeleteThread cancels a thread's runs and deletes all that it stored, if it exists.
func (c *Client) DeleteThread(ctx context.Context, thread string) error {
	_, err := call(ctx, c, c.api.DeleteThread, &pb.DeleteThreadRequest{Namespace: c.config.Namespace, ThreadId: thread})
	return err
}
