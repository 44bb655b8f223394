// Research is a worker for a deep agent that answers questions about a folder. A subagent reads
// each file, on any worker, and the report is a file in the thread's state. It runs on a scripted
// model, or with STEPMESH_MODEL=openai:NAME or anthropic:NAME on a real one.
//
//	go run ./examples/research examples/research/library
//	stepmesh chat research    # What do we know about the battery?
package main

import (
	"cmp"
	"log"
	"os"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/deep"
	"github.com/stepmesh/stepmesh/agent/middleware"
	"github.com/stepmesh/stepmesh/agent/provider"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/nodeworker"
)

const (
	leadPrompt = "You answer questions from the files in /library. " +
		"Find the files that matter, and give each to a reader, all in one reply. " +
		"Write what they find to /report.md, citing the files, and then answer briefly."
	readerPrompt = "Read the file that you are given, and report only what bears on the question, with exact figures."
)

func build(model agent.Model, folder string) (*graph.Graph, error) {
	careful := []agent.Middleware{
		middleware.ModelCallLimit(middleware.Limit{Run: 30}),
		middleware.ModelRetry(middleware.Retry{Then: middleware.Fail}),
	}
	return deep.New(agent.Config{Name: "research", Model: model, System: leadPrompt, Middleware: careful}, deep.Config{
		Backend:     deep.Route(deep.InState(), map[string]deep.Backend{"/library": deep.Disk(folder)}),
		Permissions: []deep.Permission{{Operation: deep.Write, Paths: []string{"/library/**"}, Effect: deep.Deny}},
		Subagents: []deep.Subagent{{
			Name:        "reader",
			Description: "Reads one file with a question in mind.",
			System:      readerPrompt,
			Middleware:  careful,
		}},
	})
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: research FOLDER")
	}
	model, err := provider.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	research, err := build(cmp.Or(model, scripted), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	nodeworker.Main(research)
}
