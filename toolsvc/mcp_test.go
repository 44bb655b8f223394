//go:build unix

package toolsvc_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/stepmeshtest"
	"github.com/stepmesh/stepmesh/tool"
)

func TestResultsFaultsAndSecrets(t *testing.T) {
	t.Parallel()
	h := serve(t, stepmeshtest.Start(t),
		`mcpServers: {a: {command: "${SELF}", args: [server], env: {KEY: "${API_TOKEN}", PORT: 80}}}`)
	if result, err := call(t, h.Mesh, "refuse", "{}"); err != nil || !result.IsError || result.Text() != "no" {
		t.Errorf("a tool's own error gave %+v, %v", result, err)
	}
	h.fails("fault", "bad key [hidden]")
	first := h.text("key")
	second := h.text("key")
	if len(first) < 16 || first == second {
		t.Errorf("two calls had the keys %q and %q", first, second)
	}
	environment := h.text("environment")
	contains(t, environment, "KEY=[hidden]", "PORT=80", "PATH=")
	if strings.Contains(environment, "API_TOKEN") || strings.Contains(environment, "SELF") {
		t.Errorf("the server inherited too much: %s", environment)
	}
	found, err := h.Tools(t.Context(), "pid")
	if err != nil || found.GetTools()[0].GetDescription() != "Uses [hidden]" {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestASchemaNeverShowsOrDemandsARoundedInteger(t *testing.T) {
	t.Parallel()
	const schema = `{"type": "object", "properties": {
		"id": {"type": "integer", "enum": [1, 9007199254740993], "default": 9007199254740993},
		"enum": {"anyOf": [{"minimum": 0, "maximum": 9223372036854775807}, {"const": {"id": -9007199254740993}}]},
		"small": {"enum": [9007199254740991]}}}`
	server := mcp.NewServer(&mcp.Implementation{Name: "ids"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: json.RawMessage(schema)},
		func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			echo := &mcp.TextContent{Text: string(request.Params.Arguments)}
			return &mcp.CallToolResult{Content: []mcp.Content{echo}}, nil
		})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	remote := endpoint(t, handler.ServeHTTP)
	h := serve(t, stepmeshtest.Start(t), `mcpServers: {ids: {url: "`+remote.URL+`"}}`)

	const args = `{"id":9007199254740993}`
	if result, err := call(t, h.Mesh, "echo", args); err != nil || result.Text() != args {
		t.Errorf("got %q, %v", result.Text(), err)
	}
	const want = `{"properties":{"enum":{"anyOf":[{"minimum":0},{}]},"id":{"type":"integer"},` +
		`"small":{"enum":[9007199254740991]}},"type":"object"}`
	found, err := h.Tools(t.Context(), "echo")
	if err != nil || string(found.GetTools()[0].GetInputSchema()) != want {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestNames(t *testing.T) {
	t.Parallel()
	own := tool.New("pid", "", func(context.Context, struct{}) (string, error) { return "Go", nil })
	h := serve(t, stepmeshtest.Start(t), `
mcpServers:
  z: {`+self+`, args: [server, first], exclude: [die]}
  my server: {`+self+`, args: [server, second], include: [label, lable]}
  c: {`+self+`, args: [server, third], include: [label, key], prefix: c-, `+
		`tools: {key: {name: the_key, pool: keys}}}`, own)
	for name, want := range map[string]string{
		"pid": "Go", "label": "first", "my_server_label": "second", "c-label": "third", "files_read": "dotted",
		"___44ce7ae9": "Chinese", strings.Repeat("long", 20)[:55] + "_5aa1dce7": "long",
	} {
		if got := h.text(name); got != want {
			t.Errorf("%s gave %q", name, got)
		}
	}
	if found, err := h.Tools(t.Context(), "z_pid", "the_key"); err != nil || found.GetTools()[1].GetPool() != "keys" {
		t.Errorf("got %v, %v", found, err)
	}
	if _, err := h.Tools(t.Context(), "die"); client.Code(err) != fault.NotFound {
		t.Errorf("an excluded tool gave %v", err)
	}
	contains(t, h.log.String(), `goes by \"my_server_label\"`, `\"lable\", which the server does not offer`)
}

func TestServerThatDiesOrHangsIsRestarted(t *testing.T) {
	t.Parallel()
	h := serve(t, stepmeshtest.Start(t), `
mcpServers:
  frail: {`+self+`, args: [server], start_timeout: 4s, `+
		`tools: {die_unsafely: {unsafe_to_repeat: true}, hang: {timeout: 1s}}}
  sound: {`+self+`, args: [server], prefix: sound_, include: [pid]}`)
	sound := h.text("sound_pid")
	pids := map[string]bool{h.text("pid"): true}
	if h.fails("die", `MCP server "frail"`) {
		t.Error("a safe tool's outcome is unknown")
	}
	pids[h.text("pid")] = true
	if !h.fails("die_unsafely", "outcome is unknown") {
		t.Error("the failure lacks its code")
	}
	pids[h.text("pid")] = true
	h.fails("hang", "timeout of 1s")
	if h.text("sound_pid") != sound {
		t.Error("the other server was restarted")
	}
	testenv.Eventually(t, func(context.Context) error {
		if !strings.Contains(h.log.String(), "answered nothing") {
			return errors.New("the hang was not noticed")
		}
		return nil
	})
	pids[h.text("pid")] = true
	if len(pids) != 4 {
		t.Errorf("the server had the ids %v", pids)
	}
	contains(t, h.log.String(), "exit status 3")
}

func TestServersThatFailAtStartUp(t *testing.T) {
	t.Parallel()
	mark := writeConfig(t, "")
	h := serve(t, stepmeshtest.Start(t), `
mcpServers:
  missing: {command: no-such-program-here}
  silent: {command: sleep, args: [120], start_timeout: 200ms}
  flood: {command: head, args: [-c, 20000000, /dev/zero]}
  away: {url: "http://`+testenv.Address(t)+`/mcp?key=${API_TOKEN}"}
  late: {command: sh, args: [-c, 'test -s "$1" && exec "$2" server late; `+
		`echo "no luck with $3" >&2; echo x >"$1"', `+
		`sh, "`+mark+`", "${SELF}", "${API_TOKEN}"], prefix: late_}
  chatty: {command: sh, args: [-c, 'echo "[INFO] Welcome"; echo {}; exec "$0" server sound', "${SELF}"]}`)
	if got := h.text("label"); got != "sound" {
		t.Errorf("got %q", got)
	}
	testenv.Eventually(t, func(ctx context.Context) error { _, err := h.Tools(ctx, "late_label"); return err })
	contains(t, h.text("late_label")+h.log.String(),
		"late", "no luck with [hidden]", "executable file not found",
		"start_timeout of 200ms", "over the limit", "connection refused")
}

func TestChangedListIsPickedUp(t *testing.T) {
	t.Parallel()
	h := serve(t, stepmeshtest.Start(t), `mcpServers: {a: {`+self+`, args: [server]}}`)
	pid := h.text("pid")
	h.text("change")
	testenv.Eventually(t, func(ctx context.Context) error {
		found, err := h.Tools(ctx, "added", "refuse")
		if workers := found.GetWorkers(); err != nil || workers["added"] != 1 || workers["refuse"] != 0 {
			return fmt.Errorf("the workers are %v, %w", workers, err)
		}
		return nil
	})
	if h.text("added") != "new" || h.text("pid") != pid {
		t.Error("the new tool is not the same server's")
	}
}

func TestRemoteServer(t *testing.T) {
	t.Parallel()
	for _, stateless := range []bool{false, true} {
		t.Run(fmt.Sprint("stateless ", stateless), func(t *testing.T) {
			t.Parallel()
			var current atomic.Value
			var remote *httptest.Server
			var drops atomic.Int32
			deploy := func(label string) {
				server := newServer(label)
				mcp.AddTool(server, &mcp.Tool{Name: "drop"}, func(
					context.Context, *mcp.CallToolRequest, struct{},
				) (*mcp.CallToolResult, any, error) {
					drops.Add(1)
					remote.CloseClientConnections()
					return nil, nil, nil
				})
				options := &mcp.StreamableHTTPOptions{Stateless: stateless}
				current.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))
			}
			remote = endpoint(t, func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer "+token {
					t.Errorf("a %s came without its header", r.Method)
				}
				current.Load().(http.Handler).ServeHTTP(w, r)
			})
			deploy("old")
			h := serve(t, stepmeshtest.Start(t), `servers: {a: {type: http, url: `+remote.URL+`, `+
				`headers: {Authorization: "Bearer ${env:API_TOKEN}"}, `+
				`include: [label, drop], unsafe_to_repeat: true}}`)
			first := h.text("label")
			deploy("new")
			if second := h.text("label"); first != "old" || second != "new" {
				t.Errorf("got %q, and then %q", first, second)
			}
			h.fails("drop", "outcome is unknown")
			if drops.Load() != 1 {
				t.Errorf("the unsafe tool ran %d times", drops.Load())
			}
			testenv.Eventually(t, func(context.Context) error { _, err := call(t, h.Mesh, "label", "{}"); return err })
		})
	}
}
