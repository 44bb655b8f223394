package openai_test

import (
	"context"
	"fmt"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/openai"
	"github.com/stepmesh/stepmesh/graph"
)

// This model is on a local Ollama. New sends no request. Give the model to an agent as agent.Config.Model.
func ExampleNew() {
	model, err := openai.New(openai.Config{Provider: "ollama", Model: "qwen3:8b", ContextWindow: 32768})
	if err != nil {
		panic(err)
	}
	profile := model.Profile()
	fmt.Println(profile.Provider, profile.Name, profile.ContextWindow)
	// Output: ollama qwen3:8b 32768
}

// This calls OpenAI with the key in OPENAI_API_KEY, and prints the reply as it arrives.
func ExampleModel_Generate() {
	model, err := openai.New(openai.Config{Model: "gpt-5"})
	if err != nil {
		panic(err)
	}
	_, err = model.Generate(context.Background(), agent.Request{
		Messages: []graph.Message{agent.User("Name three rivers.")},
		OnToken: func(text string) error {
			fmt.Print(text)
			return nil
		},
	})
	if err != nil {
		panic(err)
	}
}
