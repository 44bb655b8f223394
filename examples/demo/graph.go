package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/graph"
)

const (
	mostWords = 12
	// lookUpTime stands for a slow service, and keeps one worker from taking every task.
	lookUpTime = 300 * time.Millisecond
)

type State struct {
	Cities    []string `json:"cities"`
	Forecasts []string `json:"forecasts" reducer:"append"`
	Headline  string   `json:"headline,omitzero"`
	Bulletin  string   `json:"bulletin,omitzero"`
	Published bool     `json:"published,omitzero"`
}

var weather = map[string]string{"Oslo": "snow", "Lima": "fog", "Cairo": "sun", "Kochi": "rain"}

func fanOut(_ context.Context, s *State) (graph.Next, error) {
	var tasks graph.Next
	for _, city := range s.Cities {
		tasks = append(tasks, graph.Send("forecast", city))
	}
	return tasks, nil
}

func forecast(ctx context.Context, city string) (graph.Update, error) {
	select {
	case <-time.After(lookUpTime):
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	return graph.Update{graph.Set(&graph.Fields[State]().Forecasts, []string{city + ": " + weather[city] + "."})}, nil
}

func headline(_ context.Context, s *State) (graph.Update, error) {
	text := fmt.Sprintf("Weather, as it really happens, in %d cities.", len(s.Cities))
	return graph.Update{graph.Set(&s.Headline, text)}, nil
}

func compose(_ context.Context, s *State) (graph.Update, error) {
	return graph.Update{graph.Set(&s.Bulletin, s.Headline+" "+strings.Join(s.Forecasts, " "))}, nil
}

// shorten makes one cut each time it runs.
func shorten(_ context.Context, s *State) (graph.Update, error) {
	shorter := strings.Replace(s.Bulletin, " really", "", 1)
	if shorter == s.Bulletin {
		shorter = strings.Replace(s.Bulletin, ", as it happens,", "", 1)
	}
	return graph.Update{graph.Set(&s.Bulletin, shorter)}, nil
}

func checkLength(_ context.Context, s *State) (graph.Next, error) {
	if len(strings.Fields(s.Bulletin)) > mostWords {
		return graph.To("too long"), nil
	}
	return graph.To("fits"), nil
}

func publish(ctx context.Context, s *State) (graph.Update, error) {
	approved, err := graph.Interrupt[bool](ctx, "Publish the bulletin?")
	return graph.Update{graph.Set(&s.Published, approved)}, err
}

func build() *graph.Graph {
	b := graph.New[State]("bulletin")
	graph.SendNode(b, "forecast", forecast)
	b.Node("headline", headline)
	b.Node("compose", compose)
	b.Node("shorten", shorten)
	b.Node("publish", publish)
	b.Route(graph.Start, fanOut, graph.Among("forecast"))
	b.Edge(graph.Start, "headline")
	b.Join([]string{"forecast", "headline"}, "compose")
	b.Edge("compose", "shorten")
	b.Route("shorten", checkLength, graph.Paths{"too long": "shorten", "fits": "publish"})
	b.Edge("publish", graph.End)
	b.RecursionLimit(20)
	return b.MustCompile()
}
