package main

import (
	"context"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/store"
)

func TestSearchingTheStoreByMeaning(t *testing.T) {
	t.Parallel()
	m := startDev(t)
	m.ok("store", "put", "tastes", "music", `{"text":"jazz"}`)
	m.exits(exitBadInput, "store", "search", "--query", "nut").says("no index")
	countWords := func(_ context.Context, texts []string) (vectors [][]float32, _ error) {
		for _, text := range texts {
			vectors = append(vectors, []float32{
				float32(strings.Count(text, "nut")),
				float32(strings.Count(text, "jazz")),
			})
		}
		return vectors, nil
	}
	index := &store.Index{Name: "words", Dimensions: 2, Fields: []string{"text"}, Embed: countWords}
	serve(t, nodeworker.Config{Address: m.address, Store: store.Config{Index: index}}, testGraphs()...)
	m.ok("store", "put", "tastes", "hidden", `{"text":"nut"}`, "--no-index")
	m.ok("store", "put", "tastes", "own", `{"text":"jazz","note":"nut"}`, "--index", "{text,note}")
	found := m.json("@this", "store", "search", "tastes", "--query", "nut")
	expect(t, found.Get("#.key"), `["own","music","hidden"]`)
	expect(t, found.Get("#.score"), `[1,0]`)
	m.ok("store", "search", "--query", "nut", "--limit", "1").prints("SCORE", "1.000", "own")
}
