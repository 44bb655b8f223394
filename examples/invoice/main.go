// Invoice is a worker for a workflow in the functional API. It prices an order's lines in parallel
// tasks, holds the order for a while without a worker, and adds it to the balance from the thread's
// previous run. Prices come from a fixed table.
//
//	stepmesh run invoice '{"lines":[{"item":"tea","count":2}],"hold_seconds":3}' --thread ada
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

type Order struct {
	Lines       []Line  `json:"lines"`
	HoldSeconds float64 `json:"hold_seconds"`
}

type Line struct {
	Item  string `json:"item"`
	Count int    `json:"count"`
}

type Invoice struct {
	Number       int `json:"number"`
	Cents        int `json:"cents"`
	BalanceCents int `json:"balance_cents"`
}

var prices = map[string]int{"tea": 350, "scone": 275, "jam": 90}

var price = graph.NewTask("price", func(ctx context.Context, line Line) (int, error) {
	cents, found := prices[line.Item]
	if !found {
		return 0, graph.Permanent(fmt.Errorf("there is no %q; try tea, scone or jam", line.Item))
	}
	return cents * line.Count, graph.Emit(ctx, "priced "+line.Item)
}, graph.Retry(graph.RetryPolicy{}))

func bill(ctx context.Context, order Order) (Invoice, error) {
	var futures []graph.Future[int]
	for _, line := range order.Lines {
		futures = append(futures, price.Call(ctx, line))
	}
	total := 0
	for _, future := range futures {
		cents, err := future.Get(ctx)
		if err != nil {
			return Invoice{}, err
		}
		total += cents
	}
	// After the sleep this function runs again from the top, and the prices come from the store.
	if err := graph.Sleep(ctx, time.Duration(order.HoldSeconds*float64(time.Second))); err != nil {
		return Invoice{}, err
	}
	last, _, err := graph.Previous[Invoice](ctx)
	return Invoice{Number: last.Number + 1, Cents: total, BalanceCents: last.BalanceCents + total}, err
}

func build() *graph.Graph { return graph.Entrypoint("invoice", bill).Tasks(price).MustCompile() }

func main() { nodeworker.Main(build()) }
