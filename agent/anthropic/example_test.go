package anthropic_test

import (
	"context"
	"fmt"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/anthropic"
	"github.com/stepmesh/stepmesh/graph"
)

// New sends no request. Without an APIKey it takes ANTHROPIC_API_KEY. Give the model to an agent as agent.Config.Model.
func ExampleNew() {
	model, err := anthropic.New(anthropic.Config{Model: "claude-sonnet-4-6", APIKey: "your-key", MaxTokens: 4096})
	if err != nil {
		panic(err)
	}
	profile := model.Profile()
	fmt.Println(profile.Provider, profile.Name)
	// Output: anthropic claude-sonnet-4-6
}

// This calls Anthropic with the key in ANTHROPIC_API_KEY.
func ExampleModel_Generate() {
	model, err := anthropic.New(anthropic.Config{Model: "claude-sonnet-4-6"})
	if err != nil {
		panic(err)
	}
	request := agent.Request{System: "Be brief.", Messages: []graph.Message{agent.User("Name three rivers.")}}
	reply, err := model.Generate(context.Background(), request)
	if err != nil {
		panic(err)
	}
	fmt.Println(reply.Text)
}
