package httpapi

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	toolsPerPage = 50
	// maxToolName is the most that model providers take.
	maxToolName = 64
	// wrappedInput is the argument of a tool whose graph takes no object.
	wrappedInput = "input"
)

var (
	toolNameForm  = regexp.MustCompile(`^[\w-]{1,64}$`)
	notInToolName = regexp.MustCompile(`[^\w-]+`)
)

// toolName is a graph's name for its own assistant, if a tool may have that. Any other has a part of its id in its
// name, so that no assistant can take the name of another, or inherit it.
func toolName(a *pb.Assistant) string {
	name := a.GetName()
	if a.GetId() == agentserver.DefaultID(a.GetGraph()) {
		name = a.GetGraph()
		if toolNameForm.MatchString(name) {
			return name
		}
	}
	suffix := "_" + agentserver.DefaultID(a.GetId())[:8]
	name = notInToolName.ReplaceAllString(name, "_")
	return name[:min(len(name), maxToolName-len(suffix))] + suffix
}

// toolAssistants gives the ids of the assistants that the user may find, by their tools' names.
func (c *call) toolAssistants() (map[string]string, error) {
	filter := &assistantFilter{}
	if c.guarded {
		if err := c.authorizeAssistantSearch(filter, pageRequest{Limit: toolsPerPage}); err != nil {
			return nil, err
		}
	}
	ids := map[string]string{}
	for a, err := range c.listVisibleAssistants() {
		if err != nil {
			return nil, err
		}
		if filter.Metadata.in(a.GetMetadata()) {
			ids[toolName(a)] = a.GetId()
		}
		c.hold.Release() // or a long list would count all that it has passed
	}
	return ids, nil
}

// assistantOfTool finds a graph's own assistant even if a search would not, since anyone may run that.
func (c *call) assistantOfTool(name string) (*pb.Assistant, error) {
	found, err := c.findAssistant(agentserver.DefaultID(name))
	if !fault.Is(err, fault.NotFound) {
		return found, err
	}
	ids, err := c.toolAssistants()
	if err != nil {
		return nil, err
	}
	if ids[name] == "" {
		return nil, fault.New(fault.NotFound, "there is no tool %q; tools/list gives their names", name)
	}
	return c.visibleAssistant(ids[name])
}

// toolPage lists the tools whose names follow after.
func (c *call) toolPage(after string) (tools []*mcp.Tool, next string, _ error) {
	ids, err := c.toolAssistants()
	if err != nil {
		return nil, "", err
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(ids)), func(name string) bool { return name <= after })
	if len(names) > toolsPerPage {
		names = names[:toolsPerPage]
		next = names[toolsPerPage-1]
	}
	tools = []*mcp.Tool{}
	for _, name := range names {
		tool, err := c.toolOf(ids[name])
		if err == nil {
			tools = append(tools, tool)
		} else if !fault.Is(err, fault.NotFound) {
			return nil, "", err
		}
	}
	return tools, next, nil
}

func (c *call) toolOf(assistantID string) (*mcp.Tool, error) {
	a, err := c.visibleAssistant(assistantID)
	if err != nil {
		return nil, err
	}
	called, err := c.signatureOf(a, wholeSchema)
	return &mcp.Tool{
		Name:        toolName(a),
		Title:       a.GetName(),
		Description: descriptionOf(a),
		InputSchema: called.toolSchema(),
	}, err
}

func descriptionOf(a *pb.Assistant) string {
	return cmp.Or(a.GetDescription(), "Runs the graph "+a.GetGraph()+".")
}

// toolSchema is an object's. It takes text in place of messages, whose own schema is long and of no use to a model.
func (s signature) toolSchema() dict {
	schema := s.input.Keep(func(key string) bool { return key != "$defs" })
	if !s.takesObject() {
		schema = encode(fields{
			"type":       "object",
			"properties": fields{wrappedInput: schema},
			"required":   []string{wrappedInput},
		})
	} else if s.chat != "" {
		text := encode(fields{s.chat: fields{"type": "string", "description": "What to say to the agent."}})
		schema = agentserver.Merged(
			schema,
			encode(fields{"properties": agentserver.Merged(dict(schema.Get("properties")), text)}),
		)
	}
	if definitions := s.input.Get("$defs"); present(definitions) && bytes.Contains(schema, []byte(`"$ref"`)) {
		schema = agentserver.Merged(schema, encode(fields{"$defs": definitions}))
	}
	return schema
}

// toolInput is the input for arguments that fit toolSchema. It takes a list of messages too.
func (s signature) toolInput(arguments raw) (raw, error) {
	var given dict
	if err := decode("arguments", arguments, &given); err != nil {
		return nil, err
	}
	if !s.takesObject() {
		return given.Get(wrappedInput), nil
	}
	if text, isText := jsontext.Unquote(given.Get(s.chat)); isText && s.chat != "" {
		given = agentserver.Merged(given, s.said(text))
	}
	return encode(given), nil
}
