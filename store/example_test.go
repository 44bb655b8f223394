package store_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/examplemesh"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/store"
)

func ExampleStore_Search() {
	mesh := examplemesh.Start() // stands for `stepmesh dev`
	defer mesh.Stop()

	ctx := context.Background()
	memory := mesh.Client.Store() // in a node: store.From(ctx)
	for name, age := range map[string]int{"ada": 36, "alan": 41, "tim": 9} {
		err := memory.Put(ctx, []string{"users", name}, "profile", map[string]int{"age": age}, 0)
		if err != nil {
			panic(err)
		}
	}
	for item, err := range memory.Search(ctx, []string{"users"}, store.Filter{"age": store.Filter{"$gte": 18}}) {
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s %s\n", item.Path, item.Value)
	}
	// Output:
	// [users ada] {"age":36}
	// [users alan] {"age":41}
}

// A worker supplies the embedder. This one counts two words, where a real one would call a model.
func ExampleStore_Nearest() {
	embed := func(_ context.Context, texts []string) (vectors [][]float32, _ error) {
		for _, text := range texts {
			vectors = append(
				vectors,
				[]float32{float32(strings.Count(text, "nuts")), float32(strings.Count(text, "tea"))},
			)
		}
		return vectors, nil
	}
	recall := graph.Entrypoint("recall", func(ctx context.Context, question string) ([]store.Match, error) {
		return store.From(ctx).Nearest(ctx, []string{"notes"}, store.Query{Text: question, Limit: 1})
	})
	mesh := examplemesh.Start() // stands for `stepmesh dev`
	defer mesh.Stop()
	index := &store.Index{Name: "two-words", Dimensions: 2, Fields: []string{"text"}, Embed: embed}
	mesh.Serve(nodeworker.Config{Store: store.Config{Index: index}}, recall.MustCompile())

	ctx := context.Background()
	for key, text := range map[string]string{"allergy": "is allergic to nuts", "drink": "likes tea"} {
		err := mesh.Client.Store().Put(ctx, []string{"notes"}, key, map[string]string{"text": text}, 0)
		if err != nil {
			panic(err)
		}
	}
	request := client.Request{Graph: "recall", Input: "may they eat nuts?"}
	result, err := client.Invoke[[]store.Match](ctx, mesh.Client, request)
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Output[0].Key)
	// Output: allergy
}
