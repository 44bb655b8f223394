package graph_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/stepmesh/stepmesh/graph"
)

func ExampleNew() {
	type Essay struct {
		Draft  string `json:"draft"`
		Rounds int    `json:"rounds" reducer:"sum"`
	}
	b := graph.New[Essay]("essay")
	b.Node("write", func(_ context.Context, s *Essay) (graph.Update, error) {
		return graph.Update{graph.Set(&s.Draft, s.Draft+"more. "), graph.Set(&s.Rounds, 1)}, nil
	})
	b.Edge(graph.Start, "write")
	b.Route("write", func(_ context.Context, s *Essay) (graph.Next, error) {
		if s.Rounds < 3 {
			return graph.To("revise"), nil
		}
		return graph.To("accept"), nil
	}, graph.Paths{"revise": "write", "accept": graph.End})

	fmt.Print(b.MustCompile())
	// Output:
	// __start__
	//   └──▶ write
	// write
	//   ├╌╌▶ __end__ [accept]
	//   └╌╌▶ write [revise]
}

func ExampleSendNode() {
	type Job struct {
		Words   []string `json:"words"`
		Letters int      `json:"letters" reducer:"sum"`
	}
	b := graph.New[Job]("count")
	b.Route(graph.Start, func(_ context.Context, s *Job) (next graph.Next, _ error) {
		for _, word := range s.Words {
			next = append(next, graph.Send("count", word))
		}
		return next, nil
	}, graph.Among("count"))
	graph.SendNode(b, "count", func(_ context.Context, word string) (graph.Update, error) {
		return graph.Update{graph.Set(&graph.Fields[Job]().Letters, len(word))}, nil
	}, graph.Pool("cpu"))

	fmt.Print(b.MustCompile().Mermaid())
	// Output:
	// flowchart TD
	//   n0(["start"])
	//   n1["count (pool cpu)"]
	//   n2(["end"])
	//   n0 -.-> n1
	//   n1 --> n2
}

func ExampleBuilder_Compile() {
	type Notes struct {
		Text string `json:"text" reducer:"append"`
	}
	b := graph.New[Notes]("notes")
	b.Edge(graph.Start, "draft")

	_, err := b.Compile()
	fmt.Println(err)
	// Output:
	// graph "notes" has 2 problems:
	//   - channel "text" has type string, but the reducer "append" needs a slice
	//   - an edge from "__start__" leads to unknown node "draft"
}

// An Update made with Fields can be a run's input. It writes only the channels that it names.
func ExampleFields() {
	type Account struct {
		Owner   string   `json:"owner"`
		Retries int      `json:"retries"`
		Error   string   `json:"error"`
		Log     []string `json:"log" reducer:"append"`
	}
	f := graph.Fields[Account]()
	input := graph.Update{graph.Set(&f.Retries, 0), graph.SetNull(&f.Error), graph.Overwrite(&f.Log, nil)}

	text, err := json.Marshal(input)
	fmt.Println(string(text), err)
	// Output: {"retries":0,"error":null,"log":{"__overwrite__":[]}} <nil>
}
