// Support is a worker for a support agent whose refunds need a person's approval. It runs on a
// scripted model, or with STEPMESH_MODEL=openai:NAME or anthropic:NAME on a real one.
//
//	go run ./examples/support
//	stepmesh chat support    # Where is order A1? Please refund A1.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/middleware"
	"github.com/stepmesh/stepmesh/agent/provider"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/store"
	"github.com/stepmesh/stepmesh/tool"
)

type order struct {
	Status string  `json:"status"`
	Total  float64 `json:"total"`
}

var orders = map[string]order{"A1": {"shipped", 99}, "B2": {"being packed", 24.5}}

type orderID struct {
	ID string `json:"order_id" jsonschema:"The order's id, such as A1."`
}

type refundRequest struct {
	orderID
	Amount float64 `json:"amount" jsonschema:"How much to pay back, up to the order's total."`
}

func lookUp(_ context.Context, in orderID) (tool.Result, error) {
	found, known := orders[strings.ToUpper(in.ID)]
	if !known {
		return tool.Mistake("There is no order %s.", in.ID), nil
	}
	return tool.Text(fmt.Sprintf("Order %s is %s, and its total is %.2f", in.ID, found.Status, found.Total)), nil
}

// refund keeps one record for each order, so a call that runs again after a crash pays nothing twice.
func refund(ctx context.Context, in refundRequest) (tool.Result, error) {
	in.ID = strings.ToUpper(in.ID)
	if in.Amount <= 0 || in.Amount > orders[in.ID].Total {
		return tool.Mistake("%.2f cannot be refunded on order %s.", in.Amount, in.ID), nil
	}
	const defaultLifetime = 0
	err := store.From(ctx).Put(ctx, []string{"refunds"}, in.ID, in, defaultLifetime)
	return tool.Text(fmt.Sprintf("The refund on order %s is %.2f", in.ID, in.Amount)), err
}

func build(model agent.Model) *graph.Graph {
	return agent.MustNew(agent.Config{
		Name:   "support",
		Model:  model,
		System: "You handle customer support. Look an order up before you answer about it or refund it.",
		Tools: []*tool.Tool{
			tool.New("lookup_order", "Look up an order's status and total.", lookUp),
			tool.New("refund", "Set the amount that is paid back on an order.", refund),
		},
		Approval: agent.Approval{"refund": {}},
		Middleware: []agent.Middleware{
			middleware.ModelCallLimit(middleware.Limit{Run: 10}),
			middleware.ModelRetry(middleware.Retry{Then: middleware.Fail}),
		},
	})
}

func main() {
	model, err := provider.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	nodeworker.Main(build(cmp.Or(model, scripted)))
}
