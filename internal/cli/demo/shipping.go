package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/stepmesh/stepmesh/graph"
)

const depotPool = "depot"

type parcel struct {
	Order    string `json:"order"`
	Country  string `json:"country"`
	Postage  int    `json:"postage"`
	Express  bool   `json:"express"`
	SignedBy string `json:"signed_by"`
}

var postage = map[string][]int{"DE": {5}, "FR": {7}}

// price panics for a country that it does not know, to show a stack trace.
func price(_ context.Context, p *parcel) (graph.Update, error) {
	return graph.Update{graph.Set(&p.Postage, postage[p.Country][0])}, nil
}

func chooseSpeed(ctx context.Context, p *parcel) (graph.Update, error) {
	question := fmt.Sprintf("Send order %s by express, for twice the postage?", p.Order)
	express, err := graph.InterruptWithSchema[bool](ctx, question, []byte(`{"type": "boolean"}`),
		graph.Deadline{After: 24 * time.Hour, Default: false})
	return graph.Update{graph.Set(&p.Express, express)}, err
}

func awaitDelivery(ctx context.Context, p *parcel) (graph.Update, error) {
	delivered := graph.Event{Name: "delivered", Key: p.Order, Timeout: 72 * time.Hour}
	signer, err := graph.WaitForEvent[string](ctx, delivered)
	return graph.Update{graph.Set(&p.SignedBy, signer)}, err
}

// shipping can fail, asks a question that has a deadline, and waits for an event.
func shipping() *graph.Graph {
	b := graph.New[parcel]("shipping")
	b.Input("order", "country")
	b.Node("price", price, graph.Pool(depotPool))
	b.Node("choose_speed", chooseSpeed, graph.Pool(depotPool))
	b.Node("await_delivery", awaitDelivery, graph.Pool(depotPool))
	b.Edge(graph.Start, "price", "choose_speed", "await_delivery", graph.End)
	return b.MustCompile()
}
