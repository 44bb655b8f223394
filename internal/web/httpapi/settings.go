package httpapi

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func identityOf(a *pb.Assistant) dict {
	return encode(fields{"graph_id": a.GetGraph(), "assistant_id": a.GetId()})
}

// addSettings lays a request's config, context and limits over its assistant's. A setting may be given
// as config or as context, and read as either.
func (c *call) addSettings(request *pb.RunRequest, b *runCreation, a *pb.Assistant, g *pb.GraphSpec) error {
	var saved runConfig
	if err := decode("the assistant's config", a.GetConfig(), &saved); err != nil {
		return err
	}
	threadMetadata, err := c.threadMetadata()
	if err != nil {
		return err
	}
	configurable := merged(saved.Configurable, a.GetContext(), b.Context, b.Config.Configurable).keep(isCallersKey)
	metadata := merged(a.GetMetadata(), saved.Metadata, threadMetadata, b.Config.Metadata, b.Metadata, identityOf(a))
	config := fields{
		"configurable": merged(configurable, identityOf(a)),
		"metadata":     metadata,
		"tags":         append([]string{}, saved.Tags...),
	}
	if b.Config.Tags != nil {
		config["tags"] = b.Config.Tags
	}
	if headers := c.listedHeaders(); len(headers) > 0 {
		config["headers"] = headers
	}
	dialect := langchain.DialectOf(g)
	request.Config = dialect.In(encode(config))
	inContext := contextKeys(g, a.GetContext())
	context := merged(
		saved.Configurable.keep(inContext), a.GetContext(),
		b.Config.Configurable.keep(inContext), b.Context,
	)
	context = context.keep(isNoIdentity)
	if !context.empty() {
		request.Context = dialect.In(context)
	}
	request.TokenBudget = b.TokenBudget
	request.RecursionLimit = cmp.Or(b.Config.RecursionLimit, saved.RecursionLimit)
	request.MaxConcurrency = cmp.Or(b.Config.MaxConcurrency, saved.MaxConcurrency)
	return nil
}

// threadMetadata is empty for a thread that does not exist yet.
func (c *call) threadMetadata() (dict, error) {
	if c.threadID() == "" {
		return nil, nil
	}
	found, err := c.findThread(c.threadID())
	if fault.Is(err, fault.NotFound) {
		return nil, nil
	}
	return found.GetMetadata(), err
}

// isNoIdentity is false for the keys under which LangGraph programs look for their user.
func isNoIdentity(key string) bool { return !strings.HasPrefix(key, "langgraph_auth_") }

func isCallersKey(key string) bool {
	ours := []string{"thread_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map"}
	return isNoIdentity(key) && !strings.HasPrefix(key, "__pregel") && !slices.Contains(ours, key)
}

// contextKeys tests whether a key of a config is also one of the context: the graph declares it, or the
// assistant's context has it. For a factory, whose graph is not known yet, the worker drops the rest.
func contextKeys(g *pb.GraphSpec, saved dict) func(key string) bool {
	known := map[string]bool{}
	declared := jsontext.Members(dict(g.GetContextSchema()).get("properties"))
	for _, m := range slices.Concat(declared, jsontext.Members(saved)) {
		known[m.Key] = true
	}
	return func(key string) bool { return known[key] || g.GetFactory() && isCallersKey(key) }
}

// secretHeaders reach a run only if the project names them in full.
var secretHeaders = []string{"authorization", "cookie", "x-api-key", "x-service-key", "x-tenant-id"}

// listedHeaders are those that the project wants in its runs' configs, by their names in lower case.
func (c *call) listedHeaders() map[string]string {
	web := c.project.Settings().GetWeb()
	listed := map[string]string{}
	if len(web.GetIncludedHeaders()) == 0 {
		return nil
	}
	for name, values := range c.Keys.WithoutTokens(c.r.Header) {
		name = strings.ToLower(name)
		included := func(pattern string) bool {
			if strings.EqualFold(pattern, name) {
				return true
			}
			return !slices.Contains(secretHeaders, name) && nameMatches(pattern, name)
		}
		excluded := func(pattern string) bool { return nameMatches(pattern, name) }
		if slices.ContainsFunc(web.GetIncludedHeaders(), included) &&
			!slices.ContainsFunc(web.GetExcludedHeaders(), excluded) && isCallersKey(name) {
			listed[name] = fault.Text(strings.Join(values, ", "))
		}
	}
	return listed
}

func nameMatches(pattern, name string) bool {
	matches, _ := path.Match(strings.ToLower(pattern), name) // a bad pattern matches nothing
	return matches
}

// mirror makes an assistant's config and context agree, where a change gives only one of them and the
// graph is a LangGraph program. Front ends write one, and read the other. old is nil for a new assistant.
func (c *call) mirror(change, old *pb.Assistant) error {
	configurable := dict(dict(change.GetConfig()).get("configurable"))
	context := dict(change.GetContext())
	neither := !present(raw(configurable)) && len(context) == 0
	both := present(raw(configurable)) && !configurable.empty() && !context.empty()
	if neither || both {
		return nil
	}
	g, err := c.graphSpec("", cmp.Or(change.GetGraph(), old.GetGraph()), "")
	if err != nil || !g.GetTaggedValues() {
		return err
	}
	if present(raw(configurable)) && context.empty() {
		change.Context = configurable
		return nil
	}
	rest := change.GetConfig()
	if len(rest) == 0 {
		rest = old.GetConfig()
	}
	change.Config = merged(rest, encode(fields{"configurable": context}))
	return nil
}
