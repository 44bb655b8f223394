package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

func TestTools(t *testing.T) {
	t.Parallel()
	arrived := make(chan struct{})
	release := make(chan struct{})
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(arrived)
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		fmt.Fprintf(w, "order %s\nshipped\x1b\n", r.URL.Path[1:])
	}))
	t.Cleanup(shop.Close)
	m := startDev(t)
	health := testenv.Address(t)
	m.ok("tools").says("There are no tools.")
	config := writeFile(t, "tools.yaml", "\uFEFFhttp:\r\n  order:\r\n    description: Finds an order.\r\n"+
		"    url: "+shop.URL+"/{id}\r\n    pool: shop\r\n"+
		"  other: {url: '"+shop.URL+"'}\r\n")
	service := m.start("toolsvc", "--config", config, "--http", health, "--pools", "shop").await("toolsvc is ready")
	testenv.Eventually(t, healthIs(health, http.StatusOK))

	m.ok("tools").prints("order  shop  1        Finds an order.")
	expect(t, m.json("#.[name,workers,input_schema.required]", "tools"), `[["order",1,["id"]]]`)
	m.ok("tools", "get", "order").prints("Finds an order.", `"additionalProperties": false`)
	m.ok("tools", "call", "order", `{"id":"A1"}`).prints("order A1\nshipped\\x1b\n")
	expect(t, m.with(`{"id":"A2"}`).json("0.content", "tools", "call", "order", "-"), `"order A2\nshipped\u001b\n"`)
	m.exits(exitFailed, "tools", "call", "order").prints("invalid arguments for order")
	m.exits(exitBadInput, "tools", "call", "order", "{")
	for _, verb := range []string{"get", "call", "delete"} {
		m.exits(exitNotFound, "tools", verb, "nothing").says("nothing")
	}

	slow := m.start("tools", "call", "order", `{"id":"slow"}`)
	<-arrived
	if err := service.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, healthIs(health, http.StatusServiceUnavailable))
	close(release)
	slow.ends(0).prints("order slow")
	service.ends(0)
	m.ok("tools", "delete", "order").prints("Deleted tool order.")
	m.exits(exitNotFound, "tools", "get", "order")
}

func TestToolsvcRefusesBadSettings(t *testing.T) {
	t.Parallel()
	s := shell{t: t}
	good := writeFile(t, "good.yaml", "mcpServers: {a: {command: x}}")
	s.exits(exitBadInput, "toolsvc").says("--config")
	s.exits(exitBadInput, "toolsvc", "--config", "absent.yaml").says("absent.yaml")
	s.exits(exitBadInput, "toolsvc", "--config", good, "--slots", "0").says("--slots")
	misspelt := writeFile(t, "bad.json", "{\"mcpServers\": {\"a\": {\n  \"comand\": \"x\"}}}")
	s.env = []string{"STEPMESH_TOOLSVC_CONFIG=" + misspelt}
	s.exits(exitBadInput, "toolsvc").says(`bad.json:2:3: unknown key "comand"; did you mean "command"?`)
}
