// Orders is a worker that answers a question about an order. It fetches the order and its shipment
// in parallel, joins, drafts a reply, and loops until a review passes. Fixed tables and rules stand
// where a database and a model would.
//
//	stepmesh run orders '{"question":"Where is order A-1002?"}'
package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

type Question struct {
	Question string `json:"question"`
}

type Answer struct {
	Reply  string `json:"reply"`
	Drafts int    `json:"drafts" reducer:"sum"`
}

type State struct {
	Question
	Answer
	Order    Order    `json:"order"`
	Shipment Shipment `json:"shipment"`
	// Requests are what reviews have asked for.
	Requests []string `json:"requests"`
	Approved bool     `json:"approved"`
}

type Order struct {
	Customer string `json:"customer"`
	Item     string `json:"item"`
}

type Shipment struct {
	Due      string `json:"due"`
	Tracking string `json:"tracking"`
	Late     bool   `json:"late"`
}

var (
	orders = map[string]Order{"A-1001": {"Grace", "desk lamp"}, "A-1002": {"Alan", "keyboard"}}

	shipments = map[string]Shipment{
		"A-1001": {Due: "Monday", Tracking: "TRK-17"},
		"A-1002": {Due: "Friday", Tracking: "TRK-42", Late: true},
	}

	orderNumber = regexp.MustCompile(`(?i)\bA-\d+\b`)
)

func lookUp[T any](table map[string]T, q Question) (T, error) {
	row, found := table[strings.ToUpper(orderNumber.FindString(q.Question))]
	if !found {
		return row, graph.Permanent(fmt.Errorf("%q names no known order; try A-1001 or A-1002", q.Question))
	}
	return row, nil
}

func fetchOrder(_ context.Context, s *State) (graph.Update, error) {
	order, err := lookUp(orders, s.Question)
	return graph.Update{graph.Set(&s.Order, order), graph.Set(&s.Requests, nil)}, err
}

func fetchShipment(_ context.Context, s *State) (graph.Update, error) {
	shipment, err := lookUp(shipments, s.Question)
	return graph.Update{graph.Set(&s.Shipment, shipment)}, err
}

func draft(_ context.Context, s *State) (graph.Update, error) {
	reply := fmt.Sprintf("%s, your %s arrives on %s.", s.Order.Customer, s.Order.Item, s.Shipment.Due)
	if slices.Contains(s.Requests, "tracking") {
		reply += " Track it as " + s.Shipment.Tracking + "."
	}
	if slices.Contains(s.Requests, "apology") {
		reply += " We are sorry for the delay."
	}
	return graph.Update{graph.Set(&s.Reply, reply), graph.Set(&s.Drafts, 1)}, nil
}

func review(_ context.Context, s *State) (graph.Update, error) {
	request := ""
	if !strings.Contains(s.Reply, s.Shipment.Tracking) {
		request = "tracking"
	} else if s.Shipment.Late && !strings.Contains(s.Reply, "sorry") {
		request = "apology"
	}
	if request == "" {
		return graph.Update{graph.Set(&s.Approved, true)}, nil
	}
	return graph.Update{graph.Set(&s.Approved, false), graph.Set(&s.Requests, append(s.Requests, request))}, nil
}

func verdict(_ context.Context, s *State) (graph.Next, error) {
	if s.Approved {
		return graph.To("approved"), nil
	}
	return graph.To("revise"), nil
}

func build() *graph.Graph {
	b := graph.New[State]("orders")
	b.Input(graph.Keys[Question]()...)
	b.Output(graph.Keys[Answer]()...)
	b.Node("fetch_order", fetchOrder, graph.Retry(graph.RetryPolicy{}))
	b.Node("fetch_shipment", fetchShipment, graph.Retry(graph.RetryPolicy{}))
	b.Node("draft", draft)
	b.Node("review", review)
	b.Edge(graph.Start, "fetch_order")
	b.Edge(graph.Start, "fetch_shipment")
	b.Join([]string{"fetch_order", "fetch_shipment"}, "draft")
	b.Edge("draft", "review")
	b.Route("review", verdict, graph.Paths{"revise": "draft", "approved": graph.End})
	b.RecursionLimit(20)
	return b.MustCompile()
}

func main() { nodeworker.Main(build()) }
