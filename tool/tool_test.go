package tool_test

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/stepmeshtest"
	"github.com/stepmesh/stepmesh/tool"
)

type order struct {
	ID    string `json:"id" jsonschema:"The order's id."`
	Count int8   `json:"count,omitempty"`
}

func returning[Out any](out Out, err error) *tool.Tool {
	return tool.New("t", "", func(context.Context, struct{}) (Out, error) { return out, err })
}

func TestSchemaIsDerived(t *testing.T) {
	schema, err := tool.SchemaFor[order]()
	const want = `{"type":"object","properties":{"id":{"type":"string","description":"The order's id."},` +
		`"count":{"type":"integer","minimum":-128,"maximum":127}},` +
		`"required":["id"],"additionalProperties":false}`
	if err != nil || string(schema) != want {
		t.Errorf("got %s, %v", schema, err)
	}
}

func TestArguments(t *testing.T) {
	echo := tool.New("echo", "", func(_ context.Context, in order) (order, error) { return in, nil })
	for args, wants := range map[string][]string{
		`{"id": "<é>"}`:                {`{"id":"<é>"}`},
		`{"id":"a","count":128}`:       {"Error", "count"},
		`{"id":1,"count":"x"}`:         {"Error: invalid arguments for echo", "id", "count"},
		`{"id":"a","cuont":1}`:         {"Error", "cuont"},
		``:                             {"Error", "id"},
		`{"id":1,"id":"a"}`:            {"Error", `"id" is given twice`},
		`{"x":[{"a":1,"a":1}]}`:        {"Error", `"a" is given twice`},
		`{"id":"id","x":{"id":1e999}}`: {"Error", "additional"},
		`[]`:                           {"Error", "must be an object"},
		`{"id":`:                       {"Error", "not JSON"},
	} {
		result, err := echo.Call(t.Context(), json.RawMessage(args))
		for _, want := range wants {
			if err != nil || !strings.Contains(result.Text(), want) ||
				result.IsError != strings.HasPrefix(wants[0], "Error") {
				t.Errorf("%s gave %s, %v; want %s", args, result.Text(), err, want)
			}
		}
	}
}

func TestResults(t *testing.T) {
	blocks := tool.Result{
		Content: json.RawMessage(`[{"type":"text","text":"a"},{"type":"image"},{"type":"text","text":"b"}]`),
	}
	for want, sample := range map[string]*tool.Tool{
		`say "hi"`: returning(`say "hi"`, nil),
		"[1,2]":    returning([]int{1, 2}, nil),
		"a\nb":     returning(blocks, nil),
		"pointed":  returning(new(tool.Text("pointed")), nil),
	} {
		if result, err := sample.Call(t.Context(), nil); err != nil || result.Text() != want {
			t.Errorf("got %q, %v; want %q", result.Text(), err, want)
		}
	}
	result, err := returning(tool.Result{}, nil).Call(t.Context(), nil)
	if err != nil || string(result.Content) != `""` {
		t.Errorf("an empty result gave %s, %v", result.Content, err)
	}
	for want, sample := range map[string]*tool.Tool{
		"broken": returning("", errors.New("broken")), "cannot be encoded": returning(func() {}, nil),
		"is not JSON": returning(tool.Result{Content: json.RawMessage("plain text")}, nil),
	} {
		if _, err := sample.Call(t.Context(), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCheck(t *testing.T) {
	run := returning("", nil).Run
	for want, sample := range map[string]*tool.Tool{
		"is nil":             nil,
		"cannot name a tool": {Spec: tool.Spec{Name: "a.b"}, Run: run},
		"has no function":    tool.New[order, string]("t", "", nil),
		"negative":           {Spec: tool.Spec{Name: "t"}, Run: run, Timeout: -1},
		"is not valid":       {Spec: tool.Spec{Name: "t", Schema: json.RawMessage(`{"type":1}`)}, Run: run},
		"not a struct":       tool.New("t", "", func(context.Context, int) (int, error) { return 0, nil }),
	} {
		if err := sample.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTimeoutHoldsWhateverTheCodeDoes(t *testing.T) {
	for _, c := range []struct {
		run     func()
		timeout time.Duration
		unsafe  bool
		want    string
	}{
		{func() { <-t.Context().Done() }, time.Millisecond, false, "timeout of 1ms"},
		{func() { <-t.Context().Done() }, time.Millisecond, true, "outcome is unknown"},
		{func() { panic("oh") }, time.Minute, false, "panic: oh"},
		{runtime.Goexit, time.Minute, false, "without returning"},
	} {
		sample := tool.New("t", "", func(context.Context, struct{}) (string, error) { c.run(); return "", nil })
		sample.Timeout = c.timeout
		sample.UnsafeToRepeat = c.unsafe
		_, err := sample.Call(t.Context(), nil)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, tool.ErrOutcomeUnknown) != c.unsafe {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestHostedToolKeepsItsConcurrency(t *testing.T) {
	var running atomic.Int32
	pair := make(chan struct{})
	sample := tool.New("t", "", func(ctx context.Context, _ struct{}) (string, error) {
		defer running.Add(-1)
		if running.Add(1) > 2 {
			return "", errors.New("a third call ran")
		}
		// Each call needs a partner, and then lingers for a third to show up.
		select {
		case pair <- struct{}{}:
		case <-pair:
		case <-ctx.Done():
		}
		time.Sleep(20 * time.Millisecond)
		return "", ctx.Err()
	})
	sample.Concurrency = 2
	sample.Timeout = time.Minute
	mesh := stepmeshtest.Start(t)
	mesh.Serve(t, nodeworker.Config{Tools: []*tool.Tool{sample}})
	var calls errgroup.Group
	for range 8 {
		calls.Go(func() error { _, err := mesh.CallTool(t.Context(), "t", struct{}{}); return err })
	}
	if err := calls.Wait(); err != nil {
		t.Error(err)
	}
}

func TestOutcomeUnknownOfARemoteCall(t *testing.T) {
	mesh := stepmeshtest.Start(t)
	mesh.Serve(t, nodeworker.Config{Tools: []*tool.Tool{returning("", tool.ErrOutcomeUnknown)}})
	if _, err := mesh.CallTool(t.Context(), "t", struct{}{}); !errors.Is(err, tool.ErrOutcomeUnknown) {
		t.Errorf("got %v", err)
	}
}

func TestTextHasAllThatAModelReads(t *testing.T) {
	result := tool.Result{Content: json.RawMessage(`["bare", {"type":"image"}, {"type":"text","text":"block"}]`)}
	if got := result.Text(); got != "bare\nblock" {
		t.Errorf("got %q", got)
	}
}

func TestContentThatNoModelCouldReadIsRefused(t *testing.T) {
	for _, content := range []string{`{"total":99}`, `99`, `null`} {
		_, err := returning(tool.Result{Content: json.RawMessage(content)}, nil).Call(t.Context(), nil)
		if !graph.IsPermanent(err) || !strings.Contains(err.Error(), "no string or list") {
			t.Errorf("%s gave %v", content, err)
		}
	}
}
