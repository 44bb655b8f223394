package coordinator_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func randomText(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()[:size]
}

// meter is a proxy that counts the bytes it carries.
func meter(t *testing.T, target string) (address string, carried *atomic.Int64) {
	listener := ok(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	carried = new(atomic.Int64)
	var pipes sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		pipes.Wait()
	})
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(counter{to, carried}, from)
		_ = to.Close()
		_ = from.Close()
	}
	pipes.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far := ok(new(net.Dialer).DialContext(context.Background(), "tcp", target))
			pipes.Go(func() { pipe(near, far) })
			pipes.Go(func() { pipe(far, near) })
		}
	})
	return listener.Addr().String(), carried
}

type counter struct {
	io.Writer
	total *atomic.Int64
}

func (c counter) Write(p []byte) (int, error) {
	c.total.Add(int64(len(p)))
	return c.Writer.Write(p)
}

func redisStat(t *testing.T, redis *testenv.RedisServer, name string) int {
	_, rest, _ := strings.Cut(ok(redis.Do(t.Context(), "INFO").Text()), "\n"+name+":")
	return ok(strconv.Atoi(strings.Fields(rest)[0]))
}

func TestT8BytesGrowWithWhatWasAdded(t *testing.T) {
	t.Parallel()
	type chat struct {
		Messages []graph.Message `json:"messages,omitzero" reducer:"messages"`
		Turns    int             `json:"turns" reducer:"sum"`
	}
	const history, turns, perTurn = 800 << 10, 100, 5 << 10
	say := func(_ context.Context, _ struct{}) (graph.Update, error) {
		f := graph.Fields[chat]()
		return graph.Update{
			graph.Set(&f.Messages, []graph.Message{{Role: "assistant", Content: randomText(perTurn / 2)}}),
			graph.Set(&f.Turns, 1),
		}, nil
	}
	g := graph.New[chat]("g")
	g.Node("model", func(ctx context.Context, s *chat) (graph.Update, error) {
		if len(s.Messages) != s.Turns+1 {
			return nil, fmt.Errorf("the model sees %d messages after %d steps", len(s.Messages), s.Turns)
		}
		update, err := say(ctx, struct{}{})
		return graph.Command(update, graph.Next{graph.Send("tool", struct{}{})}), err
	}, graph.Destinations("tool"))
	graph.SendNode(g, "tool", func(ctx context.Context, arg struct{}) (graph.Update, error) {
		update, err := say(ctx, arg)
		if graph.Info(ctx).Step < 2*turns {
			update = graph.Command(update, graph.To("model"))
		}
		return update, err
	})
	g.Edge(graph.Start, "model")
	g.Output("turns")
	redis := testenv.Redis(t)
	mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Redis: redis.URL})
	metered := *mesh
	var toWorker *atomic.Int64
	metered.Address, toWorker = meter(t, mesh.Address)
	metered.Serve(t, nodeworker.Config{}, g.MustCompile())
	edit := client.Edit{
		Graph:  "g",
		Values: chat{Messages: []graph.Message{{Role: "user", Content: randomText(history)}}},
	}
	ok(mesh.UpdateState(t.Context(), "t", edit))

	memory := redisStat(t, redis, "used_memory")
	toRedis := redisStat(t, redis, "total_net_input_bytes")
	request := client.Request{Thread: "t"}
	equal(t, "steps", ok(client.Invoke[chat](t.Context(), mesh.Client, request)).Output.Turns, 2*turns)
	// Sending the history at each step would come to over 200 MB.
	for what, bytes := range map[string]int{
		"stored":             redisStat(t, redis, "used_memory") - memory,
		"sent to Redis":      redisStat(t, redis, "total_net_input_bytes") - toRedis,
		"sent to the worker": int(toWorker.Load()) - history,
	} {
		if bytes > 4*turns*perTurn || what != "stored" && bytes < turns*perTurn {
			t.Errorf("%d bytes were %s for %d bytes added", bytes, what, turns*perTurn)
		}
	}
}

func TestPruningKeepsWhatIsLeftReadable(t *testing.T) {
	t.Parallel()
	var l ledger
	trim := func(_ context.Context, s *state) (graph.Update, error) {
		return graph.Update{graph.Overwrite(&s.Log, s.Log[max(0, len(s.Log)-5):])}, nil
	}
	g := chain("g", "sub", chain("inner", "note", func(_ context.Context, s *state) (graph.Update, error) {
		return graph.Update{graph.Set(&s.Note, s.Note+randomText(100))}, nil
	}).MustCompile(), "trim", trim, "ask", l.asks("?"))
	config := stepmeshtest.Config{Coordinator: coordinator.Config{KeepCheckpoints: 7, ReplayWindow: time.Millisecond}}
	mesh := stepmeshtest.StartWith(t, config, g.MustCompile())
	for round := range 2 {
		for range 15 {
			request := client.Request{Graph: "g", Thread: "t", Input: state{Log: []string{randomText(300)}}}
			ok(join(t, mesh, ok(mesh.Start(t.Context(), request))))
		}
		want := shape(t, mesh, "t", "")
		// A copy has none of the original's values in memory.
		eventually(t, "pruning", func() bool {
			return len(collect(mesh.Runs(t.Context(), "t"))) == 2 && len(shape(t, mesh, "t", "")) == 7
		})
		id := ok(mesh.CopyThread(t.Context(), "t", "")).GetId()
		equal(t, "kept history", shape(t, mesh, id, ""), want[len(want)-7:])
		equal(t, "note", len(invoke(t, mesh, client.Request{Thread: id, Resume: "yes"}).Output.Note), 1500*(round+1))
	}
}
