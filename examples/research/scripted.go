package main

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/graph"
)

// scripted stands where a model would. It takes a question's last word as its topic.
var scripted agent.Model = agenttest.Func(func(_ context.Context, request agent.Request) (agent.Reply, error) {
	var question string
	var results []graph.Message
	for _, m := range request.Messages {
		switch m.Role {
		case agent.RoleUser:
			question = m.Text()
			results = nil
		case agent.RoleTool:
			results = append(results, m)
		}
	}
	words := aWord.FindAllString(question, -1)
	if len(words) == 0 {
		return agenttest.Say("What shall I look into?"), nil
	}
	if request.System == readerPrompt {
		file, _, _ := strings.Cut(question, "\n")
		return read(file, words[len(words)-1], results), nil
	}
	return lead(words[len(words)-1], results), nil
})

var aWord = regexp.MustCompile(`[\pL\pN]+`)

func call(name string, args map[string]any) agent.Reply {
	text, _ := json.Marshal(args) // they are strings and numbers
	return agenttest.Call(name, string(text))
}

func lead(topic string, results []graph.Message) agent.Reply {
	if len(results) == 0 {
		return call("grep", map[string]any{"pattern": topic, "path": "/library", "max_count": 20})
	}
	var findings []string
	var readers []agent.Reply
	for _, m := range results {
		if m.Name == "task" {
			findings = append(findings, m.Text())
		}
	}
	for file := range strings.SplitSeq(results[0].Text(), "\n") {
		if strings.HasPrefix(file, "/") {
			readers = append(readers, call("task", map[string]any{
				"subagent_type": "reader",
				"description":   file + "\nReport what it says about " + topic,
			}))
		}
	}
	switch report := strings.Join(findings, "\n"); {
	case len(readers) == 0:
		return agenttest.Say("The library says nothing about " + topic + ".")
	case len(findings) == 0:
		return agenttest.Together(readers...)
	case results[len(results)-1].Name == "task":
		return call("write_file", map[string]any{"file_path": "/report.md", "content": report})
	default:
		return agenttest.Say("The report is in /report.md.\n" + report)
	}
}

func read(file, topic string, results []graph.Message) agent.Reply {
	if len(results) == 0 {
		return call("read_file", map[string]any{"file_path": file, "limit": 1000})
	}
	found := "- " + file + ":"
	for line := range strings.Lines(results[0].Text()) {
		if strings.Contains(line, topic) {
			found += " " + strings.TrimSpace(line)
		}
	}
	return agenttest.Say(found)
}
