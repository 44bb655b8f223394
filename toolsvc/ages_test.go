//go:build unix

package toolsvc_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

func listening(address string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

func TestPythonServersOfAnyAge(t *testing.T) {
	t.Parallel()
	root, err := testenv.Root()
	if err != nil {
		t.Fatal(err)
	}
	script := filepath.Join(root, "hack", "mcp", "server.py")
	for _, c := range []struct{ age, transport, path, artifact string }{
		{"oldest", "stdio", "", ""},
		{"oldest", "sse", "/sse", ""},
		{"newest", "stdio", "", `{"result":9007199254740995}`},
		{"newest", "streamable-http", "/mcp", `{"result":9007199254740995}`},
	} {
		t.Run(c.age+" "+c.transport, func(t *testing.T) {
			t.Parallel()
			python := filepath.Join(root, ".tools", "mcp-"+c.age, "bin", "python")
			if _, err := os.Stat(python); err != nil {
				t.Fatalf("%v; run `make test-tools`", err)
			}
			entry := fmt.Sprintf("command: %q, args: [%q, stdio]", python, script)
			if c.path != "" {
				address := testenv.Address(t)
				_, port, _ := net.SplitHostPort(address)
				args := []string{script, c.transport, port}
				testenv.Run(t, testenv.Command{Path: python, Args: args, Ready: listening(address)})
				entry = `url: "http://` + address + c.path + `"`
			}
			h := serve(t, stepmeshtest.Start(t), "mcpServers: {numbers: {"+entry+"}}")
			result, err := call(t, h.Mesh, "successor", `{"number":9007199254740994}`)
			if err != nil || result.Text() != "9007199254740995" || string(result.Artifact) != c.artifact {
				t.Errorf("got %s with %s, %v", result.Content, result.Artifact, err)
			}
			if strings.Contains(h.log.String(), "WARN") {
				t.Error("toolsvc warned")
			}
		})
	}
}

// serveOneHandshake plays a server that knows one of the protocol's two handshakes. It "ignores" the
// newer one or "dies" of it, or it "refuses" the older one.
func serveOneHandshake(habit string) {
	const capabilities = `"capabilities":{"tools":{}},"serverInfo":{"name":"one","version":"1"}`
	results := map[string]string{
		"initialize":      `{"protocolVersion":"2024-11-05",` + capabilities + `}`,
		"server/discover": `{"resultType":"complete","supportedVersions":["2026-07-28"],` + capabilities + `}`,
		"tools/list":      `{"tools":[{"name":"habit","inputSchema":{"type":"object"}}]}`,
		"tools/call":      `{"content":[{"type":"text","text":"` + habit + `"}],"structuredContent":null}`,
		"ping":            `{}`,
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		id := gjson.Get(lines.Text(), "id").Raw
		switch method := gjson.Get(lines.Text(), "method").Str; {
		case id == "" || method == "server/discover" && habit == "ignores":
		case method == "server/discover" && habit == "dies":
			os.Exit(1)
		case method == "initialize" && habit == "refuses":
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`+"\n", id)
		default:
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", id, results[method])
		}
	}
}

func TestServersThatKnowOneHandshake(t *testing.T) {
	t.Parallel()
	for _, habit := range []string{"ignores", "dies", "refuses"} {
		h := serve(t, stepmeshtest.Start(t), "mcpServers: {one: {"+self+", args: [handshake, "+habit+"]}}")
		result, err := call(t, h.Mesh, "habit", "{}")
		if err != nil || result.Text() != habit || result.Artifact != nil || strings.Contains(h.log.String(), "WARN") {
			t.Errorf("a server that %s gave %+v, %v", habit, result, err)
		}
	}
}
