package provider_test

import (
	"fmt"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/agenttest"
	"github.com/stepmesh/stepmesh/agent/provider"
	"github.com/stepmesh/stepmesh/nodeworker"
)

// The provider's name ends at the first colon. A local Ollama needs no key, and Open sends no request.
func ExampleOpen() {
	model, err := provider.Open("ollama:qwen3:8b")
	if err != nil {
		panic(err)
	}
	profile := agent.ProfileOf(model)
	fmt.Println(profile.Provider, profile.Name)
	// Output: ollama qwen3:8b
}

// This worker uses the model that STEPMESH_MODEL names, or else a script.
func ExampleFromEnv() {
	model, err := provider.FromEnv()
	if err != nil {
		panic(err)
	}
	if model == nil {
		model = agenttest.Script(agenttest.Say("Set STEPMESH_MODEL to talk to a real model."))
	}
	nodeworker.Main(agent.MustNew(agent.Config{Name: "assistant", Model: model}))
}
