package coordinator_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

type reading struct {
	Document string `json:"document,omitzero"`
	Count    int    `json:"count,omitzero"`
	Read     int    `json:"read,omitzero"     reducer:"sum"`
}

// sweptSince is more than a coordinator's beats and sweeps have sent and received. They go on whatever a test does, so
// their bytes would make it fail on a slow machine.
func sweptSince(began time.Time) int { return int(time.Since(began).Seconds() * (64 << 10)) }

// traffic runs a graph, resumes it if it pauses, and counts the bytes that Redis has received and sent.
func traffic(t *testing.T, g *graph.Graph, input reading) (read, bytes int) {
	redis := testenv.Redis(t)
	mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Redis: redis.URL}, g)
	total := func() int {
		return redisStat(t, redis, "total_net_input_bytes") + redisStat(t, redis, "total_net_output_bytes")
	}
	before := total()
	began := time.Now()
	request := client.Request{Graph: "g", Thread: "t", Input: input}
	result := ok(client.Invoke[reading](t.Context(), mesh.Client, request))
	if result.Paused() {
		result = ok(client.Invoke[reading](t.Context(), mesh.Client, client.Request{Thread: "t", Resume: "yes"}))
	}
	return result.Output.Read, total() - before - sweptSince(began)
}

func readDocument(_ context.Context, s *reading) (graph.Update, error) {
	return graph.Update{graph.Set(&s.Read, len(s.Document))}, nil
}

func TestSendsStoreWhatTheyShareOnce(t *testing.T) {
	t.Parallel()
	const sends, size = 300, 200_000
	inner := graph.New[reading]("inner")
	inner.Node("read", readDocument)
	inner.Edge(graph.Start, "read")
	inner.Output("read")
	for name, addReader := range map[string]func(*graph.Builder[reading]){
		"a node":     func(g *graph.Builder[reading]) { g.Node("reader", readDocument) },
		"a subgraph": func(g *graph.Builder[reading]) { g.Subgraph("reader", inner.MustCompile()) },
	} {
		for _, inState := range []bool{true, false} {
			t.Run(fmt.Sprint("to ", name, ", from the state: ", inState), func(t *testing.T) {
				document := randomText(size)
				g := graph.New[reading]("g")
				addReader(g)
				g.Route(graph.Start, func(context.Context, *reading) (next graph.Next, _ error) {
					for i := range sends {
						next = append(next, graph.Send("reader", reading{Document: document, Count: i}))
					}
					return next, nil
				}, graph.Among("reader"))
				g.Output("read")
				input := reading{Count: sends}
				if inState {
					input.Document = document
				}
				read, bytes := traffic(t, g.MustCompile(), input)
				equal(t, "bytes read", read, sends*size)
				if bytes > 3_000_000 {
					t.Errorf("%d bytes went to and from Redis", bytes)
				}
			})
		}
	}
}

func TestALoopCostsInProportionToItsRounds(t *testing.T) {
	t.Parallel()
	measure := graph.NewTask("measure", func(_ context.Context, text string) (int, error) { return len(text), nil })
	for name, sleeps := range map[string]bool{"calls": false, "calls and sleeps": true} {
		t.Run(name, func(t *testing.T) {
			g := graph.New[reading]("g")
			g.Tasks(measure)
			g.Node("loop", func(ctx context.Context, s *reading) (graph.Update, error) {
				read := 0
				for range s.Count {
					size, err := measure.Call(ctx, s.Document).Get(ctx)
					if err == nil && sleeps {
						err = graph.Sleep(ctx, time.Millisecond)
					}
					if err != nil {
						return nil, err
					}
					read += size
				}
				return graph.Update{graph.Set(&s.Read, read)}, nil
			})
			g.Edge(graph.Start, "loop")
			g.Output("read")
			const rounds, size, perRound = 400, 20_000, 4000
			read, bytes := traffic(t, g.MustCompile(), reading{Document: randomText(size), Count: rounds})
			equal(t, "bytes read", read, rounds*size)
			// Storing each argument would take 20,000 a round, and replaying the earlier rounds more.
			if bytes > rounds*perRound {
				t.Errorf("%d bytes a round went to and from Redis", bytes/rounds)
			}
		})
	}
}

func TestResultsThatRepeatEachOtherAreStoredAsChanges(t *testing.T) {
	t.Parallel()
	const rounds, added = 200, 2000
	var l ledger
	grow := graph.NewTask("grow", func(_ context.Context, text string) (string, error) {
		l.note("grow")
		return text + randomText(added), nil
	})
	g := graph.New[reading]("g")
	g.Tasks(grow)
	g.Node("loop", func(ctx context.Context, s *reading) (_ graph.Update, err error) {
		text := ""
		for i := 0; i < rounds && err == nil; i++ {
			text, err = grow.Call(ctx, text).Get(ctx)
		}
		// The resume reads every result back. A wrong one would give the next call another argument, so it would run.
		if err == nil {
			_, err = graph.Interrupt[string](ctx, "go on?")
		}
		return graph.Update{graph.Set(&s.Read, len(text))}, err
	})
	g.Edge(graph.Start, "loop")
	read, bytes := traffic(t, g.MustCompile(), reading{Count: rounds})
	equal(t, "length, and calls", []int{read, l.take()["grow"]}, []int{rounds * added, rounds})
	// Storing each result whole would take 40 MB.
	if bytes > 10*rounds*added {
		t.Errorf("%d bytes went to and from Redis", bytes)
	}
}
