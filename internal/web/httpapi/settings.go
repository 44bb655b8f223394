package httpapi

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// addSettings lays a request's config, context and limits over its assistant's.
func (c *call) addSettings(request *pb.RunRequest, b *runCreation, a *pb.Assistant, g *pb.GraphSpec) error {
	threadMetadata, err := c.threadMetadata()
	if err != nil {
		return err
	}
	settings := agentserver.Settings{
		Assistant:      a,
		Graph:          g,
		Config:         b.Config,
		Context:        b.Context,
		Metadata:       b.Metadata,
		ThreadMetadata: threadMetadata,
		Headers:        c.listedHeaders(),
	}
	return settings.Apply(request)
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
			!slices.ContainsFunc(web.GetExcludedHeaders(), excluded) && agentserver.IsCallersKey(name) {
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
	configurable := dict(dict(change.GetConfig()).Get("configurable"))
	context := dict(change.GetContext())
	neither := !present(raw(configurable)) && len(context) == 0
	both := present(raw(configurable)) && !configurable.Empty() && !context.Empty()
	if neither || both {
		return nil
	}
	g, err := c.graphSpec("", cmp.Or(change.GetGraph(), old.GetGraph()), "")
	if err != nil || !g.GetTaggedValues() {
		return err
	}
	if present(raw(configurable)) && context.Empty() {
		change.Context = configurable
		return nil
	}
	rest := change.GetConfig()
	if len(rest) == 0 {
		rest = old.GetConfig()
	}
	change.Config = agentserver.Merged(rest, encode(fields{"configurable": context}))
	return nil
}
