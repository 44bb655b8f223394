package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/graph"
)

const searchPool = "search"

var sources = []string{"papers", "news", "patents", "archive", "forums", "reports"}

type article struct {
	Topic   string `json:"topic"`
	Draft   string `json:"draft"`
	Remarks string `json:"remarks"`
}

type study struct {
	article
	Findings  []string `json:"findings" reducer:"append"`
	Published string   `json:"published"`
}

type query struct {
	Topic  string `json:"topic"`
	Source int    `json:"source"`
}

type signOff struct {
	Publish bool   `json:"publish"`
	Note    string `json:"note,omitempty"`
}

const signOffSchema = `{"type": "object", "required": ["publish"], "properties": {
	"publish": {"type": "boolean"},
	"note": {"type": "string", "description": "Optional. It is kept with the decision."}
}}`

func plan(ctx context.Context, s *study) (graph.Update, error) {
	if strings.TrimSpace(s.Topic) == "" {
		return nil, errors.New("give a topic, such as tidal power")
	}
	var searches graph.Next
	for i := range sources {
		searches = append(searches, graph.Send("search", query{s.Topic, i}))
	}
	err := linger(ctx, 200*time.Millisecond)
	reset := graph.Update{graph.Overwrite(&s.Findings, nil), graph.Set(&s.Draft, "")}
	return graph.Command(reset, searches), err
}

// search fails once on the archive, to show a retry.
func search(ctx context.Context, q query) (graph.Update, error) {
	if err := linger(ctx, time.Duration(300+q.Source*170%400)*time.Millisecond); err != nil {
		return nil, err
	}
	if sources[q.Source] == "archive" && graph.Info(ctx).Attempt == 1 {
		return nil, errors.New("the archive is busy; try again shortly")
	}
	finding := fmt.Sprintf("%s: %d results for %s", sources[q.Source], 3+q.Source*7%11, q.Topic)
	return graph.Update{graph.Append(&graph.Fields[study]().Findings, finding)}, nil
}

func approve(ctx context.Context, s *study) (graph.Update, error) {
	question := map[string]string{"question": "Publish this article?", "article": s.Draft}
	answer, err := graph.InterruptWithSchema[signOff](ctx, question, []byte(signOffSchema))
	outcome := "withheld"
	if answer.Publish {
		outcome = "published"
	}
	return graph.Update{graph.Set(&s.Published, strings.TrimSuffix(outcome+": "+answer.Note, ": "))}, err
}

// writer drafts until its own review passes.
func writer() *graph.Graph {
	b := graph.New[article]("writer")
	b.Node("draft", func(ctx context.Context, s *article) (graph.Update, error) {
		draft := s.Topic + ": interest grows each year."
		if s.Remarks != "" {
			draft += " The sources agree that cost is the main hurdle."
		}
		err := linger(ctx, 350*time.Millisecond)
		return graph.Update{graph.Set(&s.Draft, draft)}, err
	})
	b.Node("review", func(ctx context.Context, s *article) (graph.Update, error) {
		remarks := ""
		if !strings.Contains(s.Draft, "sources") {
			remarks = "Say what the sources think."
		}
		err := linger(ctx, 200*time.Millisecond)
		return graph.Update{graph.Set(&s.Remarks, remarks)}, err
	})
	b.Edge(graph.Start, "draft", "review")
	b.Route("review", func(_ context.Context, s *article) (graph.Next, error) {
		if s.Remarks != "" {
			return graph.To("revise"), nil
		}
		return graph.To("good"), nil
	}, graph.Paths{"revise": "draft", "good": graph.End})
	return b.MustCompile()
}

// research fans out over a pool with few slots, writes in a subgraph, and asks a person.
func research() *graph.Graph {
	b := graph.New[study]("research")
	b.Input("topic")
	b.Node("plan", plan, graph.Destinations("search"))
	graph.SendNode(b, "search", search, graph.Pool(searchPool),
		graph.Retry(graph.RetryPolicy{InitialInterval: 300 * time.Millisecond}))
	b.Subgraph("write", writer())
	b.Node("approve", approve)
	b.Edge(graph.Start, "plan")
	b.Edge("search", "write", "approve", graph.End)
	return b.MustCompile()
}
