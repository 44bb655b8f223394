//go:build unix

package toolsvc_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/stepmeshtest"
	"github.com/stepmesh/stepmesh/tool"
	"github.com/stepmesh/stepmesh/toolsvc"
)

func startProcess(t *testing.T, mesh *stepmeshtest.Mesh, config string) *testenv.Process {
	return testenv.Run(t, testenv.Command{
		Path: os.Getenv("SELF"), Args: []string{"toolsvc"}, ReadyText: "toolsvc is ready",
		Env: []string{"STEPMESH_ADDRESS=" + mesh.Address, "STEPMESH_TOOLSVC_CONFIG=" + writeConfig(t, config)},
	})
}

func TestKilledInMidCall(t *testing.T) {
	t.Parallel()
	var requests record
	arrived := make(chan struct{}, 10)
	killed := make(chan struct{})
	shop := endpoint(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(&requests, r.URL.Path, " ", r.Header.Get("Idempotency-Key"))
		if r.URL.Path != "/quick" {
			arrived <- struct{}{}
			select {
			case <-killed:
			case <-r.Context().Done():
			}
		}
		fmt.Fprint(w, "did ", r.URL.Path)
	})
	model := agenttest.Script(
		agenttest.Call("quick", "{}"),
		agenttest.Together(agenttest.Call("slow", "{}"), agenttest.Call("pay", "{}")),
		agenttest.Say("Done."))
	mesh := stepmeshtest.StartWith(t, stepmeshtest.Config{Coordinator: coordinator.Config{Grace: 2 * time.Second}},
		agent.MustNew(agent.Config{Name: "buyer", Model: model, RemoteTools: []string{"quick", "slow", "pay"}}))
	process := startProcess(t, mesh, fmt.Sprintf(`http: {quick: {url: %s/quick}, slow: {url: %[1]s/slow}, `+
		`pay: {url: %[1]s/pay, unsafe_to_repeat: true}}`, shop.URL))
	go func() {
		<-arrived
		<-arrived
		process.Kill()
		close(killed)
		if err := process.Restart(); err != nil {
			t.Error(err)
		}
	}()
	result, err := client.Invoke[agent.State](t.Context(), mesh.Client, client.Request{
		Graph: "buyer",
		Input: agent.State{Messages: []graph.Message{agent.User("Buy.")}},
	})
	if err != nil {
		t.Fatal(err)
	}
	messages := result.Output.Messages
	if len(messages) != 7 || messages[2].Content != "did /quick" || messages[4].Content != "did /slow" ||
		messages[5].Status != agent.StatusError {
		t.Fatalf("got %+v", messages)
	}
	contains(t, messages[5].Content, "unknown")
	seen := requests.all()
	slices.Sort(seen)
	if len(seen) != 4 || !strings.HasPrefix(seen[0], "/pay ") || !strings.HasPrefix(seen[1], "/quick ") ||
		seen[2] != seen[3] || seen[2] == "/slow " {
		t.Errorf("want one payment, one quick call, and two slow ones with one key; got %q", seen)
	}
}

func TestChildrenEndWithTheService(t *testing.T) {
	t.Parallel()
	mesh := stepmeshtest.Start(t)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		process := startProcess(t, mesh, `mcpServers: {a: {`+self+`, args: [server]}}`)
		h := &host{Mesh: mesh, t: t}
		pids := []string{h.text("pid"), h.text("spawn")}
		if err := process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		<-process.Exited()
		for _, text := range pids {
			testenv.Eventually(t, func(context.Context) error {
				pid, _ := strconv.Atoi(text)
				// In a container, an orphan may stay a zombie.
				stat, _ := os.ReadFile("/proc/" + text + "/stat")
				if syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z") {
					return fmt.Errorf("process %s outlived a toolsvc that was %s", text, signal)
				}
				return nil
			})
		}
	}
}

func TestBadSettings(t *testing.T) {
	t.Parallel()
	echo := tool.New("echo", "", func(context.Context, struct{}) (string, error) { return "", nil })
	servers := writeConfig(t, `mcpServers: {a: {command: x}}`)
	for want, config := range map[string]toolsvc.Config{
		"no tool to host": {},
		`two tools are named "echo"`: {
			File:   writeConfig(t, `http: {echo: {url: "http://127.0.0.1"}}`),
			Worker: nodeworker.Config{Tools: []*tool.Tool{echo}},
		},
		`no tool is in pool "default"`: {File: servers, Worker: nodeworker.Config{Pools: []string{"default"}}},
		"STEPMESH_SLOTS":               {File: servers, Worker: nodeworker.Config{Slots: -1}},
		"a tool is nil":                {Worker: nodeworker.Config{Tools: []*tool.Tool{nil}}},
	} {
		if _, err := toolsvc.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
