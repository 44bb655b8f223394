package agentserver

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Config is a run's or an assistant's, as clients write it.
type Config struct {
	Configurable   Dict     `json:"configurable"`
	Metadata       Dict     `json:"metadata"`
	Tags           []string `json:"tags,omitempty"`
	RecursionLimit uint32   `json:"recursion_limit,omitempty"`
	MaxConcurrency uint32   `json:"max_concurrency,omitempty"`
}

// ConfigIn reads one that has been stored. whose names it in an error.
func ConfigIn(text []byte, whose string) (config Config, _ error) {
	if len(text) == 0 {
		return config, nil
	}
	if err := json.Unmarshal(text, &config); err != nil {
		return config, fault.New(fault.InvalidArgument, "%s config cannot be used: %v", whose, err)
	}
	return config, nil
}

// Settings are all that a run's config and context are made from.
type Settings struct {
	Assistant *pb.Assistant
	Graph     *pb.GraphSpec
	// Config, Context and Metadata are the run's own.
	Config            Config
	Context, Metadata Dict
	ThreadMetadata    Dict
	Headers           map[string]string
}

// IdentityOf is what an assistant adds to the metadata of its runs and their threads.
func IdentityOf(a *pb.Assistant) Dict {
	return DictOf(map[string]any{"graph_id": a.GetGraph(), "assistant_id": a.GetId()})
}

// Apply gives a request the run's config, context and limits, laid over its assistant's. A setting may be given as
// config or as context, and read as either.
func (s Settings) Apply(request *pb.RunRequest) error {
	a := s.Assistant
	saved, err := ConfigIn(a.GetConfig(), "the assistant's")
	if err != nil {
		return err
	}
	configurable := Merged(saved.Configurable, a.GetContext(), s.Context, s.Config.Configurable).Keep(IsCallersKey)
	metadata := Merged(a.GetMetadata(), saved.Metadata, s.ThreadMetadata, s.Config.Metadata, s.Metadata, IdentityOf(a))
	config := map[string]any{
		"configurable": Merged(configurable, IdentityOf(a)),
		"metadata":     metadata,
		"tags":         append([]string{}, saved.Tags...),
	}
	if s.Config.Tags != nil {
		config["tags"] = s.Config.Tags
	}
	if len(s.Headers) > 0 {
		config["headers"] = s.Headers
	}
	dialect := langchain.DialectOf(s.Graph)
	request.Config = dialect.In(DictOf(config))
	inContext := contextKeys(s.Graph, a.GetContext())
	context := Merged(
		saved.Configurable.Keep(inContext), a.GetContext(),
		s.Config.Configurable.Keep(inContext), s.Context,
	)
	context = context.Keep(isNoIdentity)
	request.Context = nil
	if !context.Empty() {
		request.Context = dialect.In(context)
	}
	request.RecursionLimit = cmp.Or(s.Config.RecursionLimit, saved.RecursionLimit)
	request.MaxConcurrency = cmp.Or(s.Config.MaxConcurrency, saved.MaxConcurrency)
	return nil
}

// isNoIdentity is false for the keys under which LangGraph programs look for their user.
func isNoIdentity(key string) bool { return !strings.HasPrefix(key, "langgraph_auth_") }

// IsCallersKey reports whether a caller may set a key of a config's `configurable`.
func IsCallersKey(key string) bool {
	ours := []string{"thread_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map"}
	return isNoIdentity(key) && !strings.HasPrefix(key, "__pregel") && !slices.Contains(ours, key)
}

// contextKeys tests whether a key of a config is also one of the context: the graph declares it, or the
// assistant's context has it. For a factory, whose graph is not known yet, the worker drops the rest.
func contextKeys(g *pb.GraphSpec, saved Dict) func(key string) bool {
	known := map[string]bool{}
	declared := jsontext.Members(Dict(g.GetContextSchema()).Get("properties"))
	for _, m := range slices.Concat(declared, jsontext.Members(saved)) {
		known[m.Key] = true
	}
	return func(key string) bool { return known[key] || g.GetFactory() && IsCallersKey(key) }
}
