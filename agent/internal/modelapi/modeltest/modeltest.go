// Package modeltest tests a model's client at its HTTP interface.
package modeltest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/tool"
)

// Key is the one that models are opened with.
const Key = "sk-a-key-that-must-not-leak"

// defaultIdleTimeout leaves the choice to the client.
const defaultIdleTimeout = 0

// Provider is a client under test.
type Provider struct {
	// Open makes a model that does not retry.
	Open func(url string, idleTimeout time.Duration) (agent.Model, error)
	// Opening is the start of a stream, which holds some text.
	Opening string
}

// Model opens a model on a server.
func (p Provider) Model(t *testing.T, idleTimeout time.Duration, handler http.HandlerFunc) agent.Model {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	model, err := p.Open(server.URL, idleTimeout)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// Exchange is a call as both sides saw it.
type Exchange struct {
	Request *http.Request
	Body    []byte
	Tokens  []string
	Reply   agent.Reply
}

// Ask makes a call that is answered with a stream, and succeeds.
func (p Provider) Ask(t *testing.T, request agent.Request, stream string) (x Exchange) {
	t.Helper()
	request.OnToken = func(text string) error {
		x.Tokens = append(x.Tokens, text)
		return nil
	}
	model := p.Model(t, defaultIdleTimeout, func(w http.ResponseWriter, r *http.Request) {
		x.Request = r
		x.Body, _ = io.ReadAll(r.Body)
		send(w, stream)
	})
	reply, err := model.Generate(t.Context(), request)
	x.Reply = reply
	if err != nil {
		t.Fatal(err)
	}
	return x
}

func send(w http.ResponseWriter, stream string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, stream)
	w.(http.Flusher).Flush()
}

// Conversation has every kind of message.
func Conversation() agent.Request {
	call := graph.ToolCall{ID: "fn.a:0", Name: "look", Args: json.RawMessage(`{"id":12345678901234567890}`)}
	picture := json.RawMessage(`[{"type":"text","text":"See:"},` +
		`{"type":"image","base64":"AAAA","mime_type":"image/png"},` +
		`{"type":"audio","url":"https://example.com/a","mime_type":"audio/wav"}]`)
	return agent.Request{
		System:     "Be brief.",
		ToolChoice: agent.ToolChoice{Required: true},
		Tools:      []tool.Spec{{Name: "look", Description: "Looks."}},
		Messages: []graph.Message{
			agent.User("你好"),
			agent.Reply{
				ToolCalls:        []graph.ToolCall{call},
				InvalidToolCalls: []graph.InvalidToolCall{{ID: "b", Name: "look", Args: "{"}},
			}.Message(),
			agent.Answer(call, tool.Result{Content: picture, Artifact: json.RawMessage(`"not for models"`)}),
			agent.Answer(graph.ToolCall{ID: "b", Name: "look"}, tool.Mistake("Bad.")),
			agent.User("And?"),
		},
	}
}

// Untidy is a conversation that providers would refuse as it stands.
func Untidy() agent.Request {
	call := graph.ToolCall{ID: "a", Name: "multi_tool_use.parallel"}
	other := graph.ToolCall{ID: "b"}
	return agent.Request{Messages: []graph.Message{
		{Role: "developer", Content: "Be brief."},
		agent.Reply{ToolCalls: []graph.ToolCall{call, other}}.Message(),
		agent.Answer(call, tool.Mistake("")),
		agent.Answer(other, tool.Result{
			Content: json.RawMessage(`[{"type":"image","base64":"AAAA","mime_type":"image/png"}]`),
			IsError: true,
		}),
	}}
}

// SameJSON compares two values, whatever the order of their keys.
func SameJSON(t *testing.T, got []byte, want string) {
	t.Helper()
	gotValue, gotErr := jsontext.Decode(got)
	wantValue, wantErr := jsontext.Decode([]byte(want))
	if diff := cmp.Diff(wantValue, gotValue); gotErr != nil || wantErr != nil || diff != "" {
		t.Errorf("got %s (%v, %v):\n%s", got, gotErr, wantErr, diff)
	}
}

// Failure is an answer that must give an error of one kind: "rate limit", "overflow", "broken",
// "permanent" or "passing". With the status 200, its Body follows the provider's Opening.
type Failure struct {
	Status     int
	Body, Kind string
}

func kindOf(err error) string {
	limit, limited := errors.AsType[*agent.RateLimitError](err)
	switch {
	case err == nil:
		return "no error"
	case limited && limit.RetryAfter == 7*time.Second:
		return "rate limit"
	case errors.Is(err, agent.ErrContextOverflow):
		return "overflow"
	case errors.Is(err, agent.ErrBrokenStream):
		return "broken"
	case graph.IsPermanent(err):
		return "permanent"
	}
	return "passing"
}

// Failures checks the provider's own failures, and those that all have.
func (p Provider) Failures(t *testing.T, own ...Failure) {
	request := agent.Request{Messages: []graph.Message{agent.User("Hi.")}}
	expect := func(what, kind string, idleTimeout time.Duration, handler http.HandlerFunc) {
		_, err := p.Model(t, idleTimeout, handler).Generate(t.Context(), request)
		if got := kindOf(err); got != kind || strings.Contains(fmt.Sprintf("%+v %#v", err, err), Key[:8]) {
			t.Errorf("%s gave an error of the kind %q, not %q: %v", what, got, kind, err)
		}
	}
	for _, f := range append(own,
		Failure{http.StatusOK, "", "broken"},
		Failure{http.StatusOK, "event: message_delta\ndata: {\"ty", "broken"},
		Failure{http.StatusTooManyRequests, "slow down", "rate limit"},
		Failure{http.StatusBadGateway, "<html>" + Key, "passing"},
		Failure{http.StatusUnauthorized, `{"error":{"message":"Incorrect key ` + Key[:10] + `***"}}`, "permanent"},
		Failure{http.StatusNotFound, `{"error":"no model for ` + Key + `"}`, "permanent"},
	) {
		expect(f.Body, f.Kind, defaultIdleTimeout, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "7")
			if f.Status == http.StatusOK {
				send(w, p.Opening+f.Body)
				return
			}
			w.WriteHeader(f.Status)
			fmt.Fprint(w, f.Body)
		})
	}
	stall := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		send(w, p.Opening)
		<-r.Context().Done()
	}
	expect("a stall", "broken", 50*time.Millisecond, stall)
	expect("a cut connection", "broken", defaultIdleTimeout, func(w http.ResponseWriter, _ *http.Request) {
		send(w, p.Opening)
		panic(http.ErrAbortHandler)
	})
	expect("a web page", "broken", defaultIdleTimeout, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<html>")
	})
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a redirect was followed")
	}))
	defer elsewhere.Close()
	redirect := http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect)
	expect("a redirect", "passing", defaultIdleTimeout, redirect.ServeHTTP)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, c := range []struct {
		onToken func(string) error
		want    error
	}{
		{func(string) error { return io.ErrClosedPipe }, io.ErrClosedPipe},
		{func(string) error { cancel(); return nil }, context.Canceled},
	} {
		request.OnToken = c.onToken
		_, err := p.Model(t, defaultIdleTimeout, stall).Generate(ctx, request)
		if !errors.Is(err, c.want) || kindOf(err) == "broken" {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}
