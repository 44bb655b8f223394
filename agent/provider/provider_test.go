package provider_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/provider"
)

func TestFromEnv(t *testing.T) {
	for _, c := range []struct{ model, variable, value, want string }{
		{"", "OPENAI_API_KEY", "k", "no model"},
		{"openai:qwen3:8b", "OPENAI_BASE_URL", "http://127.0.0.1:11434/v1", "openai qwen3:8b"},
		{"anthropic:c", "ANTHROPIC_API_KEY", "k\n", "anthropic c"},
		{"anthropic:c", "OPENAI_API_KEY", "k", "STEPMESH_MODEL: anthropic: set ANTHROPIC_API_KEY"},
		{
			"openai:g",
			"OPENAI_BASE_URL",
			"localhost:11434",
			"STEPMESH_MODEL: openai: the BaseURL (OPENAI_BASE_URL) must be",
		},
		{"gpt-5", "OPENAI_API_KEY", "k", `STEPMESH_MODEL: "gpt-5" names no model`},
	} {
		for _, name := range []string{"OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"} {
			t.Setenv(name, "")
		}
		t.Setenv("STEPMESH_MODEL", c.model)
		t.Setenv(c.variable, c.value)
		got := "no model"
		if model, err := provider.FromEnv(); model != nil {
			got = agent.ProfileOf(model).Provider + " " + agent.ProfileOf(model).Name
		} else if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestOnlyProvidersLinkTheSDKs(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "..", "../../cmd/stepmesh").Output()
	text := string(packages)
	if err != nil || strings.Contains(text, "openai-go") || strings.Contains(text, "anthropic-sdk-go") {
		t.Errorf("the command or package agent links a provider's SDK (%v)", err)
	}
}
