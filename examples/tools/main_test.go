package main

import (
	"encoding/json"
	"testing"

	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/stepmeshtest"
	"github.com/stepmesh/stepmesh/toolsvc"
)

func TestTools(t *testing.T) {
	mesh := stepmeshtest.Start(t)
	mesh.Serve(t, nodeworker.Config{Tools: tools()})
	for _, c := range []struct{ tool, args, want string }{
		{"count_words", `{"text":"one two  three"}`, `{"content":"3"}`},
		{"print_pages", `{"pages":2}`, `{"content":"Printed 2 pages."}`},
		{"print_pages", `{"pages":0}`, `{"content":"Error: pages must be from 1 to 100.","is_error":true}`},
	} {
		if got, err := mesh.CallTool(t.Context(), c.tool, json.RawMessage(c.args)); err != nil || string(got) != c.want {
			t.Errorf("%s %s gave %s, %v", c.tool, c.args, got, err)
		}
	}
}

func TestFileIsValid(t *testing.T) {
	if _, err := toolsvc.New(toolsvc.Config{File: "tools.yaml"}, tools()...); err != nil {
		t.Fatal(err)
	}
}
