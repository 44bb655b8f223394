package store_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/stepmeshtest"
	"github.com/stepmesh/stepmesh/store"
)

var memories = []string{"memories"}

type memory struct {
	Text string `json:"text"`
	Note string `json:"note,omitzero"`
}

func countWords(_ context.Context, texts []string) ([][]float32, error) {
	var vectors [][]float32
	for _, text := range texts {
		if strings.Contains(text, "FAIL") {
			return nil, errors.New("the provider refused")
		}
		vectors = append(vectors, []float32{float32(strings.Count(text, "nut")), float32(strings.Count(text, "jazz"))})
	}
	return vectors, nil
}

func indexed() nodeworker.Config {
	index := &store.Index{Name: "words", Dimensions: 2, Fields: []string{"text"}, Embed: countWords}
	return nodeworker.Config{Store: store.Config{Index: index}}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// nearest describes the matches, or the error.
func nearest(ctx context.Context, s store.Store, query store.Query) string {
	matches, err := s.Nearest(ctx, memories, query)
	if err != nil {
		return err.Error()
	}
	var found []string
	for _, match := range matches {
		if match.Scored {
			match.Key += fmt.Sprintf("=%.2f", match.Score)
		}
		found = append(found, match.Key)
	}
	return strings.Join(found, " ")
}

type recollection struct {
	Found string `json:"found"`
}

func recallGraph(t testing.TB, name string) *graph.Graph {
	b := graph.New[recollection](name)
	b.Node("recall", func(ctx context.Context, s *recollection) (graph.Update, error) {
		return graph.Update{graph.Set(&s.Found, nearest(ctx, store.From(ctx), store.Query{Text: "nut", Limit: 1}))}, nil
	})
	b.Edge(graph.Start, "recall")
	b.Edge("recall", graph.End)
	g, err := b.Compile()
	must(t, err)
	return g
}

func TestNodesAndClientsSearchByMeaning(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t, recallGraph(t, "recall"))
	ctx := t.Context()
	s := mesh.Store()
	inNode := func() string {
		result, err := client.Invoke[recollection](ctx, mesh.Client, client.Request{
			Graph: "recall",
			Input: recollection{},
		})
		must(t, err)
		return result.Output.Found
	}
	expect := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	refusal := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want an error with %q", got, want)
		}
	}
	must(t, s.Put(ctx, memories, "allergy", memory{Text: "no nuts"}, 0))
	refusal(inNode(), "no index")

	stop := mesh.Serve(t, indexed(), recallGraph(t, "embedding"))
	must(t, s.WithFields().Put(ctx, memories, "hidden", memory{Text: "nut"}, 0))
	must(t, s.WithFields("text", "note").Put(ctx, memories, "both", memory{Text: "jazz", Note: "jazz and nuts"}, 0))
	refusal(fmt.Sprint(s.Put(ctx, memories, "allergy", memory{Text: "FAIL"}, 0)), "failed to embed")
	expect(inNode(), "allergy=1.00")
	expect(nearest(ctx, s, store.Query{Text: "nut"}), "allergy=1.00 both=0.71 hidden")
	expect(nearest(ctx, s, store.Query{Text: "nut", Offset: 1, Limit: 1}), "both=0.71")
	expect(nearest(ctx, s, store.Query{Text: "nut", Filter: store.Filter{"text": "jazz"}}), "both=0.71")
	refusal(nearest(ctx, s, store.Query{}), "needs Text")

	stop()
	refusal(inNode(), "no worker is up")
	refusal(nearest(ctx, s, store.Query{Text: "nut"}), "no worker is up")
}

func TestAWorkerSetsDefaultLifetimes(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t)
	mesh.Serve(t, nodeworker.Config{Store: store.Config{DefaultTTL: time.Hour}}, recallGraph(t, "recall"))
	ctx := t.Context()
	s := mesh.Store()
	must(t, s.Put(ctx, memories, "default", 1, 0))
	must(t, s.Put(ctx, memories, "kept", 1, store.Forever))
	var expire []bool
	for item, err := range s.Search(ctx, memories, nil) {
		must(t, err)
		expire = append(expire, !item.ExpiresAt.IsZero())
	}
	if fmt.Sprint(expire) != "[true false]" {
		t.Errorf("whether the items expire: %v", expire)
	}
}

func TestABadIndexIsRefused(t *testing.T) {
	t.Parallel()
	for field, index := range map[string]store.Index{
		"Name":       {Dimensions: 2, Embed: countWords},
		"Dimensions": {Name: "words", Embed: countWords},
		"Embed":      {Name: "words", Dimensions: 2},
	} {
		_, err := nodeworker.New(nodeworker.Config{Store: store.Config{Index: &index}}, recallGraph(t, "recall"))
		if err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("without %s: got %v", field, err)
		}
	}
}
