package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	mebibyte = 1 << 20
	// floodCallers send a heavy request at once, and each repeats it for as long as it is told to.
	floodCallers = 20
	// mostMebibytes is 1.2 GiB.
	mostMebibytes = 1228
)

// flood is a mesh under heavy requests.
type flood struct {
	*mesh
	retries atomic.Int64
}

// heavyRequest sends one of a flood's requests, until it has its answer.
type heavyRequest func(ctx context.Context, caller int) error

var floods = []struct {
	name    string
	prepare func(*flood, context.Context) (heavyRequest, error)
}{
	{"history", (*flood).historyWithAnImage},
	{"inputs", largeRuns{route: "wait", graph: "chat-streamed"}.prepare},
	{"echoed", largeRuns{route: "stream", graph: "chat-new"}.prepare},
	{"waiting", largeRuns{graph: "chat-stuck"}.prepare},
	{"grpc", (*flood).inputsByRPC},
	{"invalid", (*flood).invalidBodies},
}

func overload(ctx context.Context) error {
	for _, part := range floods {
		if !chosen("overload-" + part.name) {
			continue
		}
		err := withMesh(func(ctx context.Context, m *mesh) error {
			f := &flood{mesh: m}
			request, err := part.prepare(f, ctx)
			if err != nil {
				return err
			}
			return f.measure(ctx, part.name, request)
		})(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}

// measure keeps small runs going beside the flood. They get no second try.
func (f *flood) measure(ctx context.Context, name string, request heavyRequest) error {
	began := time.Now()
	group, flooding := errgroup.WithContext(ctx)
	for caller := range floodCallers {
		group.Go(func() error { return request(flooding, caller) })
	}
	ended := make(chan error, 1)
	go func() { ended <- group.Wait() }()
	var slowest time.Duration
	for more := true; more; more = rpc.Sleep(flooding, 100*time.Millisecond) {
		sent := time.Now()
		small := map[string]any{"assistant_id": "chain", "input": counter{}}
		var output counter
		err := postAndDecode(ctx, "http://"+f.coordinator.http+"/runs/wait", small, &output)
		if err != nil || output.Count != chainSteps {
			return fmt.Errorf("a small run counted %d: %w", output.Count, err)
		}
		slowest = max(slowest, time.Since(sent))
	}
	if err := <-ended; err != nil {
		return err
	}
	peak, err := peakMebibytes(f.coordinator)
	storePeak, storeErr := peakMebibytes(f.store)
	ratio("overload_"+name+"_mib", peak, atMost, mostMebibytes)
	report("  MiB of checkpointsvc; retries; s in all; slowest run", fmt.Sprintf("%.0f; %d; %.1f; %.2f s",
		storePeak, f.retries.Load(), time.Since(began).Seconds(), slowest.Seconds()))
	return errors.Join(err, storeErr)
}

// peakMebibytes is the most memory that a process has had resident.
func peakMebibytes(s *service) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	return kibibytes / 1024, err
}

// send obeys Retry-After. It expects a status, and a reply of at least some bytes.
func (f *flood) send(ctx context.Context, path string, body []byte, status int, least int64) error {
	for {
		url := "http://" + f.coordinator.http + path
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		response, err := agentClient.Do(request)
		if err != nil {
			return err
		}
		size, err := io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		switch {
		case err != nil:
			return err
		case response.StatusCode == status && size >= least:
			return nil
		case response.StatusCode != http.StatusTooManyRequests || seconds == 0:
			return fmt.Errorf("%s answered %s, with %d bytes", path, response.Status, size)
		}
		f.retries.Add(1)
		rpc.Sleep(ctx, time.Duration(seconds)*time.Second)
	}
}

func (f *flood) historyWithAnImage(ctx context.Context) (heavyRequest, error) {
	const imageBytes, entries = 5_000_000, 30
	said := graph.Message{Role: "user", Content: randomText(imageBytes)}
	for range entries {
		request := client.Request{Graph: "chat-streamed", Thread: "chat", Input: chat{Messages: []graph.Message{said}}}
		if _, err := client.Invoke[chat](ctx, f.client, request); err != nil {
			return nil, err
		}
		said = randomMessage("user")
	}
	body := fmt.Appendf(nil, `{"limit":%d}`, entries)
	return func(ctx context.Context, _ int) error {
		return f.send(ctx, "/threads/chat/history", body, http.StatusOK, entries*imageBytes)
	}, nil
}

const largeInput = 30 * mebibyte

// largeRuns are started by one of the routes under a thread's runs.
type largeRuns struct{ route, graph string }

func (l largeRuns) prepare(f *flood, _ context.Context) (heavyRequest, error) {
	body := fmt.Appendf(nil, `{"assistant_id":%q,"if_not_exists":"create",`+
		`"input":{"messages":[{"role":"user","content":%q}]}}`, l.graph, randomText(largeInput))
	least := int64(len(`{"read":31457280}`))
	if l.route == "stream" {
		least = 2 * largeInput // the state before and after the node
	}
	return func(ctx context.Context, caller int) error {
		path := strings.TrimSuffix(fmt.Sprintf("/threads/%d/runs/%s", caller, l.route), "/")
		return f.send(ctx, path, body, http.StatusOK, least)
	}, nil
}

func (f *flood) inputsByRPC(context.Context) (heavyRequest, error) {
	input := chat{Messages: []graph.Message{{Role: "user", Content: randomText(largeInput)}}}
	return func(ctx context.Context, caller int) error {
		request := client.Request{Graph: "chat-streamed", Thread: fmt.Sprint(caller), Input: input}
		result, err := client.Invoke[chat](ctx, f.client, request)
		if err == nil && result.Output.Read != largeInput {
			return fmt.Errorf("the node read %d bytes", result.Output.Read)
		}
		return err
	}, nil
}

func (f *flood) invalidBodies(context.Context) (heavyRequest, error) {
	const item = `"x",`
	body := []byte(`{"assistant_id":"chain","stream_mode":[` + strings.Repeat(item, 29*mebibyte/len(item)) + `"x"]}`)
	return func(ctx context.Context, _ int) error {
		return f.send(ctx, "/runs/wait", body, http.StatusUnprocessableEntity, 1)
	}, nil
}
