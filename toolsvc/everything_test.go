//go:build unix

package toolsvc_test

import (
	"net"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func TestAgentCallsTheReferenceServer(t *testing.T) {
	t.Parallel()
	everything, err := testenv.Binary("mcp-server-everything")
	if err != nil {
		t.Fatal(err)
	}
	for _, transport := range []struct{ name, path string }{
		{"stdio", ""},
		{"streamableHttp", "/mcp"},
		{"sse", "/sse"},
	} {
		t.Run(transport.name, func(t *testing.T) {
			t.Parallel()
			entry := `"command": "` + everything + `"`
			if transport.path != "" {
				address := testenv.Address(t)
				_, port, _ := net.SplitHostPort(address)
				testenv.Run(t, testenv.Command{
					Path:  everything,
					Args:  []string{transport.name},
					Env:   []string{"PORT=" + port},
					Ready: listening(address),
				})
				entry = `"url": "http://` + address + transport.path + `"`
			}
			model := agenttest.Script(agenttest.Together(
				agenttest.Call("echo", `{"message":"你好"}`),
				agenttest.Call("get-sum", `{"a":2,"b":3}`),
				agenttest.Call("get-sum", `{"a":"two"}`),
				agenttest.Call("get-tiny-image", `{}`),
				agenttest.Call("get-structured-content", `{"location":"Chicago"}`),
				agenttest.Call("trigger-long-running-operation", `{"duration":0.6,"steps":3}`),
			), agenttest.Say("Done."))
			mesh := stepmeshtest.Start(t, agent.MustNew(agent.Config{
				Name:        "user",
				Model:       model,
				RemoteTools: []string{"*"},
			}))
			h := serve(t, mesh, `{"mcpServers": {"everything": {`+entry+`}}}`)

			var progress []string
			var output gjson.Result
			input := agent.State{Messages: []graph.Message{agent.User("Go.")}}
			for event, err := range mesh.Stream(t.Context(), client.Request{
				Graph: "user",
				Input: input,
				Modes: []client.Mode{client.Custom},
			}) {
				if err != nil {
					t.Fatal(err)
				}
				output = gjson.ParseBytes(event.GetData())
				if event.GetMode() == client.Custom {
					progress = append(progress, output.Raw)
				}
			}
			for path, want := range map[string]string{
				"2.content":                         "Echo: 你好",
				"3.content":                         "The sum of 2 and 3 is 5.",
				"4.status":                          "error",
				"4.content":                         "invalid arguments for get-sum",
				`5.content.#(type=="image").base64`: "iVBOR",
				"6.artifact":                        `"humidity"`,
				"7.content":                         "completed",
				"8.content":                         "Done.",
			} {
				contains(t, output.Get("messages."+path).String(), want)
			}
			contains(t, strings.Join(progress, "\n"),
				`{"tool":"trigger-long-running-operation","progress":1,"total":3}`)
			if strings.Contains(h.log.String(), "WARN") {
				t.Error("toolsvc warned")
			}
		})
	}
}
