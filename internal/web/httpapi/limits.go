package httpapi

import (
	"cmp"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// limit is as in limit.proto.
type limit struct {
	Node   string    `json:"node,omitempty"`
	Tool   string    `json:"tool,omitempty"`
	Pool   string    `json:"pool,omitempty"`
	Graph  string    `json:"graph,omitempty"`
	Total  allowance `json:"total,omitzero"`
	Key    string    `json:"key,omitempty"`
	PerKey allowance `json:"per_key,omitzero"`
}

type allowance struct {
	Concurrency uint32  `json:"concurrency,omitempty"`
	Rate        uint32  `json:"rate,omitempty"`
	PerSeconds  seconds `json:"per_seconds,omitempty"`
}

type limitStatus struct {
	Name string `json:"name"`
	limit
	Running uint64 `json:"running"`
	Waiting uint64 `json:"waiting"`
}

func (*limit) isStrict() {}

func (l *limit) check() error {
	return cmp.Or(l.Total.PerSeconds.check("total.per_seconds"), l.PerKey.PerSeconds.check("per_key.per_seconds"))
}

func (a allowance) message() *pb.Allowance {
	return &pb.Allowance{Concurrency: a.Concurrency, Rate: a.Rate, Per: a.PerSeconds.duration()}
}

func allowanceOf(a *pb.Allowance) allowance {
	return allowance{a.GetConcurrency(), a.GetRate(), seconds(a.GetPer().AsDuration().Seconds())}
}

func (c *call) listLimits(*none) ([]limitStatus, error) {
	found, err := c.Coordinator.ListLimits(c.ctx, &pb.ListLimitsRequest{Namespace: c.namespace})
	all := []limitStatus{}
	for _, status := range found.GetLimits() {
		l := status.GetLimit()
		shown := limit{
			Node: l.GetNode(), Tool: l.GetTool(), Pool: l.GetPool(), Graph: l.GetGraph(),
			Total: allowanceOf(l.GetTotal()), Key: l.GetKey(), PerKey: allowanceOf(l.GetPerKey()),
		}
		all = append(all, limitStatus{l.GetName(), shown, status.GetRunning(), status.GetWaiting()})
	}
	return all, err
}

func (c *call) putLimit(body *limit) (none, error) {
	given := &pb.Limit{
		Name:   c.r.PathValue("name"),
		Graph:  body.Graph,
		Total:  body.Total.message(),
		Key:    body.Key,
		PerKey: body.PerKey.message(),
	}
	switch body.Node + body.Tool + body.Pool {
	case body.Node:
		given.Target = &pb.Limit_Node{Node: body.Node}
	case body.Tool:
		given.Target = &pb.Limit_Tool{Tool: body.Tool}
	case body.Pool:
		given.Target = &pb.Limit_Pool{Pool: body.Pool}
	default:
		return none{}, invalid("give only one of node, tool and pool")
	}
	_, err := c.Coordinator.PutLimit(c.ctx, &pb.PutLimitRequest{Namespace: c.namespace, Limit: given})
	return none{}, err
}

func (c *call) deleteLimit(*none) (none, error) {
	_, err := c.Coordinator.DeleteLimit(
		c.ctx,
		&pb.DeleteLimitRequest{Namespace: c.namespace, Name: c.r.PathValue("name")},
	)
	return none{}, err
}
