package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/tool"
)

const (
	backlog  = 320
	slowCall = 250 * time.Millisecond
	// callsAtOnce is each process's limit, which is what makes a backlog.
	callsAtOnce = 8
)

type backlogState struct {
	Answers []string `json:"answers"`
}

func backlogGraph() *graph.Graph {
	b := graph.New[backlogState]("backlog")
	b.Node("call", func(ctx context.Context, s *backlogState) (graph.Update, error) {
		var calls []graph.Future[tool.Result]
		for n := range backlog {
			calls = append(calls, tool.Call(ctx, "slow", map[string]string{"n": strconv.Itoa(n)}))
		}
		var answers []string
		for _, call := range calls {
			result, err := call.Get(ctx)
			if err != nil {
				return nil, err
			}
			answers = append(answers, result.Text())
		}
		return graph.Update{graph.Set(&s.Answers, answers)}, nil
	})
	b.Edge(graph.Start, "call", graph.End)
	return b.MustCompile()
}

// toolScaling times the same backlog of slow calls on one toolsvc process, and then on four.
func toolScaling(ctx context.Context, m *mesh) error {
	var served atomic.Int64
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		served.Add(1)
		rpc.Sleep(r.Context(), slowCall)
		fmt.Fprint(w, r.URL.Path[1:])
	}))
	defer endpoint.Close()
	config := filepath.Join(m.dir, "tools.yaml")
	tools := fmt.Appendf(nil, "http:\n  slow: {url: '%s/{n}', concurrency: %d}\n", endpoint.URL, callsAtOnce)
	if err := os.WriteFile(config, tools, 0o600); err != nil {
		return err
	}
	var medians []float64
	running := 0
	for _, processes := range []int{1, 4} {
		for ; running < processes; running++ {
			if err := m.addToolsvc(config); err != nil {
				return err
			}
		}
		samples, err := timed(3, func() error {
			served.Store(0)
			result, err := client.Invoke[backlogState](ctx, m.client, client.Request{
				Graph: "backlog",
				Input: backlogState{},
			})
			if err != nil {
				return err
			}
			if len(result.Output.Answers) != backlog || served.Load() != backlog {
				return fmt.Errorf("%d calls gave %d requests and %d answers", backlog, served.Load(),
					len(result.Output.Answers))
			}
			for n, answer := range result.Output.Answers {
				if answer != strconv.Itoa(n) {
					return fmt.Errorf("call %d was answered %q", n, answer)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		median, text := spread(samples, "%.0f")
		medians = append(medians, median)
		report(fmt.Sprintf("ms for %d calls of %s on %d toolsvc", backlog, slowCall, processes), text)
	}
	gain := medians[0] / medians[1]
	reportTarget("times as fast on four as on one", fmt.Sprintf("%.2f", gain), "3.5", gain >= 3.5)
	return nil
}

func (m *mesh) addToolsvc(config string) error {
	path, err := filepath.Abs(*binary)
	if err != nil {
		return err
	}
	process, err := testenv.Start(testenv.Command{
		Path: path, Args: []string{"toolsvc", "--config", config, "--address", m.coordinator.address},
		LogFile: filepath.Join(m.dir, fmt.Sprint("toolsvc", len(m.processes), ".log")), ReadyText: "toolsvc is ready",
	})
	if err == nil {
		m.processes = append(m.processes, &service{Process: process, name: "toolsvc"})
	}
	return err
}
