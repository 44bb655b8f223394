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
	for _, c := range []struct {
		tool, args, want string
		mistake          bool
	}{
		{"count_words", `{"text":"one two  three"}`, "3", false},
		{"print_pages", `{"pages":2}`, "Printed 2 pages.", false},
		{"print_pages", `{"pages":0}`, "Error: pages must be from 1 to 100.", true},
	} {
		got, err := mesh.CallTool(t.Context(), c.tool, json.RawMessage(c.args))
		if err != nil || got.Text() != c.want || got.IsError != c.mistake {
			t.Errorf("%s %s gave %s, %v", c.tool, c.args, got.Content, err)
		}
	}
}

func TestFileIsValid(t *testing.T) {
	if _, err := toolsvc.New(toolsvc.Config{File: "tools.yaml"}, tools()...); err != nil {
		t.Fatal(err)
	}
}
