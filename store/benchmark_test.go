package store_test

import (
	"context"
	"fmt"
	"hash/fnv"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/stepmeshtest"
	"github.com/stepmesh/stepmesh/store"
)

const (
	benchItems      = 1000
	benchDimensions = 1536
)

func randomVectors(_ context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		seed := fnv.New64()
		seed.Write([]byte(text))
		random := rand.New(rand.NewPCG(seed.Sum64(), 0))
		for range benchDimensions {
			vectors[i] = append(vectors[i], random.Float32()-0.5)
		}
	}
	return vectors, nil
}

// BenchmarkNearest finds the best 10 of 1,000 items, each with 500 bytes of text and a vector of
// 1,536 dimensions. The time is a client's, and has the call to a worker whose embedder takes next
// to none. In "uncached", each search goes to a new coordinator, which must read all the vectors.
func BenchmarkNearest(b *testing.B) {
	worker := nodeworker.Config{Store: store.Config{
		Index: &store.Index{Name: "random", Dimensions: benchDimensions, Embed: randomVectors},
	}}
	start := func(b *testing.B, redis string) store.Store {
		quiet := coordinator.Config{Logger: slog.New(slog.DiscardHandler)}
		mesh := stepmeshtest.StartWith(b, stepmeshtest.Config{Redis: redis, Coordinator: quiet})
		mesh.Serve(b, worker, recallGraph(b, "recall"))
		return mesh.Store()
	}
	for _, backend := range []string{"embedded", "redis"} {
		b.Run(backend, func(b *testing.B) {
			redis := ""
			if backend == "redis" {
				redis = testenv.Redis(b).URL
			}
			s := start(b, redis)
			for i := range benchItems {
				value := memory{Text: fmt.Sprintf("%04d %s", i, strings.Repeat("word ", 99)), Note: fmt.Sprint(i % 2)}
				must(b, s.Put(b.Context(), memories, fmt.Sprint(i), value, 0))
			}
			same := func(*testing.B) store.Store { return s }
			b.Run("cached", func(b *testing.B) { measure(b, same, nil) })
			b.Run("filtered", func(b *testing.B) { measure(b, same, store.Filter{"note": "1"}) })
			if backend == "redis" {
				another := func(b *testing.B) store.Store { return start(b, redis) }
				b.Run("uncached", func(b *testing.B) { measure(b, another, nil) })
			}
		})
	}
}

// measure times one search on each store that next gives.
func measure(b *testing.B, next func(*testing.B) store.Store, filter store.Filter) {
	var times []time.Duration
	var total time.Duration
	for b.Loop() {
		s := next(b)
		began := time.Now()
		matches, err := s.Nearest(b.Context(), memories, store.Query{Text: "anything", Filter: filter})
		took := time.Since(began)
		if err != nil || len(matches) != 10 {
			b.Fatalf("got %d matches and %v", len(matches), err)
		}
		times = append(times, took)
		total += took
	}
	slices.Sort(times)
	b.ReportMetric(float64(total)/float64(len(times)), "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
}
