package client

import (
	"context"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Limit holds some of a namespace's tasks back, over all coordinators and workers.
type Limit struct {
	Name string
	// Exactly one of Node, Tool and Pool says which tasks it covers. Graph narrows them to one graph's.
	Node, Tool, Pool string
	Graph            string
	// Total is for all of those tasks together. A limit on a pool that gives no concurrency goes by
	// the pool's slots, so that the pool is shared by priority and by key.
	Total Allowance
	// Key says where a task's key comes from: "user", "thread", or a path such as "context.tenant" that
	// starts with context, config, metadata, state or arg. Keys take turns.
	Key string
	// PerKey is for the tasks of each key.
	PerKey Allowance
}

// Allowance has 0 for no limit.
type Allowance struct {
	// Concurrency is the most tasks that run at once.
	Concurrency uint32
	// Rate is the most tasks that start in any stretch of time of the length Per.
	Rate uint32
	Per  time.Duration
}

func (a Allowance) encode() *pb.Allowance {
	if a == (Allowance{}) {
		return nil
	}
	return &pb.Allowance{Concurrency: a.Concurrency, Rate: a.Rate, Per: unlessZero(a.Per)}
}

// SetLimit stores a limit, in place of any with its name. It returns once every coordinator goes by it.
func (c *Client) SetLimit(ctx context.Context, limit Limit) error {
	encoded := &pb.Limit{
		Name:   limit.Name,
		Graph:  limit.Graph,
		Total:  limit.Total.encode(),
		Key:    limit.Key,
		PerKey: limit.PerKey.encode(),
	}
	switch limit.Node + limit.Tool + limit.Pool {
	case limit.Node:
		encoded.Target = &pb.Limit_Node{Node: limit.Node}
	case limit.Tool:
		encoded.Target = &pb.Limit_Tool{Tool: limit.Tool}
	case limit.Pool:
		encoded.Target = &pb.Limit_Pool{Pool: limit.Pool}
	default:
		return toError(fault.New(fault.InvalidArgument, "a limit covers a node, a tool or a pool, and only one").Detail)
	}
	_, err := call(ctx, c, c.api.PutLimit, &pb.PutLimitRequest{Namespace: c.config.Namespace, Limit: encoded})
	return err
}

// Limits lists them by name, each with how many tasks run under it and wait for it.
func (c *Client) Limits(ctx context.Context) ([]*pb.LimitStatus, error) {
	response, err := call(ctx, c, c.api.ListLimits, &pb.ListLimitsRequest{Namespace: c.config.Namespace})
	return response.GetLimits(), err
}

// DeleteLimit deletes a limit, if it exists.
func (c *Client) DeleteLimit(ctx context.Context, name string) error {
	_, err := call(ctx, c, c.api.DeleteLimit, &pb.DeleteLimitRequest{Namespace: c.config.Namespace, Name: name})
	return err
}
