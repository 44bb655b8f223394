package modelapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

// Terms are what a request gives up, because its provider has refused it otherwise. Providers change
// their rules from one model to the next, so their refusals are a better guide than a list of names.
type Terms struct {
	// NoEarlierReasoning leaves out the reasoning of earlier messages.
	NoEarlierReasoning bool
	// NoThinking leaves out Anthropic's parameter "thinking".
	NoThinking bool
	// looseTools is for a refusal that does not say which tool's schema is at fault.
	looseTools bool
	// withheld leaves out the attachments of messages with this standing or a lower one.
	withheld standing
}

// Exchange makes one request. The schemas of its tools are ready to be sent.
type Exchange func(ctx context.Context, request agent.Request, terms Terms) (agent.Reply, error)

// NeverForce says that the model refuses or ignores a forced choice of tool, so it is asked in words.
func (e *Endpoint) NeverForce() { e.neverForced.Store(true) }

// mostReminders is how often a model that should have called a tool is asked again.
const mostReminders = 2

// Generate gets a reply on terms that the provider accepts, and with a call if the request demands one.
func (e *Endpoint) Generate(ctx context.Context, request agent.Request, exchange Exchange) (agent.Reply, error) {
	if err := checkAsked(request.Messages); err != nil {
		return agent.Reply{}, err
	}
	choice := request.ToolChoice
	if choice.Name != "" {
		// A named tool is forced by offering no other, since not every server heeds a name.
		i := slices.IndexFunc(request.Tools, func(s tool.Spec) bool { return s.Name == choice.Name })
		if i < 0 {
			err := fmt.Errorf("the ToolChoice names %q, which is not among the request's tools", choice.Name)
			return agent.Reply{}, graph.Permanent(err)
		}
		request.Tools = request.Tools[i : i+1]
	}
	request.ToolChoice = agent.ToolChoice{Required: len(request.Tools) > 0 && choice != agent.ToolChoice{}}
	if !request.ToolChoice.Required {
		return e.negotiate(ctx, request, exchange)
	}
	// The text of a reply without a call is thrown away, so none is passed on before its end.
	speech := Speech{OnToken: request.OnToken}
	request.OnToken = nil
	var spent graph.Usage
	for range 1 + mostReminders {
		reply, err := e.negotiate(ctx, request, exchange)
		spent = spent.Plus(reply.Usage)
		reply.Usage = spent
		if err != nil {
			return reply, err
		}
		if reply.StopReason != agent.StopEnd {
			return reply, speech.Say(reply.Text)
		}
		request.Messages = slices.Concat(request.Messages, []graph.Message{reply.Message(), agent.User(demand)})
	}
	return agent.Reply{Usage: spent}, graph.Permanent(fmt.Errorf("%s: %w", e.Name(), agent.ErrNoToolCall))
}

const demand = "Reply by calling one of your tools, and not in plain text. Give a final answer through a tool too."

func (e *Endpoint) negotiate(ctx context.Context, wanted agent.Request, exchange Exchange) (agent.Reply, error) {
	var terms Terms
	var spent graph.Usage
	for {
		request, loose := e.adapt(wanted, terms)
		reply, err := exchange(ctx, request, terms)
		spent = spent.Plus(reply.Usage)
		reply.Usage = spent
		refusal, refused := errors.AsType[*ProviderError](err)
		if !refused {
			return reply, err
		}
		if refusal.mayBeOfForm() && !errors.Is(err, agent.ErrContextOverflow) {
			said := refusal.Param + " " + refusal.Message
			conceded := e.concede(ctx, &terms, said, wanted, request.ToolChoice.Required, loose)
			if conceded {
				continue
			}
		}
		if !refusal.mayBeOfAttachment() {
			return reply, err
		}
		withheld, err := terms.withholdMore(wanted.Messages, err)
		if err != nil {
			return reply, err
		}
		slog.WarnContext(ctx, "the provider refuses a request, so it is repeated without some earlier attachments",
			"model", e.Name(), "attachments", len(withheld))
	}
}

// adapt gives the request to send. loose says of each tool whether its schema goes only as text.
func (e *Endpoint) adapt(wanted agent.Request, terms Terms) (request agent.Request, loose []bool) {
	request = wanted
	if request.ToolChoice.Required && e.neverForced.Load() {
		request.ToolChoice.Required = false
		request.System = conversation.Paragraphs(request.System, demand)
	}
	request.Tools = make([]tool.Spec, len(wanted.Tools))
	loose = make([]bool, len(wanted.Tools))
	for i, spec := range wanted.Tools {
		_, odd := e.oddSchemas.Load(Digest(spec.Schema))
		loose[i] = odd || terms.looseTools
		request.Tools[i] = adaptTool(spec, loose[i])
	}
	return request, loose
}

// concede gives up what the provider has said that it refuses, and reports whether there was any such thing.
func (e *Endpoint) concede(
	ctx context.Context, terms *Terms, said string, wanted agent.Request, forced bool, loose []bool,
) bool {
	switch odd := blamedTool(said, wanted.Tools); {
	case forced && aboutChoice.MatchString(said):
		e.NeverForce()
	case odd >= 0 && !loose[odd]:
		e.oddSchemas.Store(Digest(wanted.Tools[odd].Schema), true)
		slog.WarnContext(ctx, "the provider refuses a tool's schema, so the model gets it as text",
			"model", e.Name(), "tool", wanted.Tools[odd].Name)
	case slices.Contains(loose, false) && aboutSomeSchema.MatchString(said):
		terms.looseTools = true
	case !terms.NoThinking && aboutMissingThinking.MatchString(said):
		terms.NoThinking = true
	case !terms.NoEarlierReasoning && aboutReasoning.MatchString(said):
		terms.NoEarlierReasoning = true
	default:
		return false
	}
	return true
}

// mayBeOfForm reports whether the request was refused as it stood. OpenRouter answers 404 if none of its
// providers takes a parameter, and llama.cpp 500 if it can make no grammar of a schema.
func (e *ProviderError) mayBeOfForm() bool {
	return slices.Contains([]int{
		http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity, http.StatusInternalServerError,
	}, e.Status)
}

var (
	aboutChoice          = regexp.MustCompile(`(?i)tool[_ ]choice`)
	aboutSomeSchema      = regexp.MustCompile(`(?i)schema conversion|unrecognized schema|cannot unmarshal.*\btools\b`)
	aboutMissingThinking = regexp.MustCompile("(?i)expected `thinking`|must start with a thinking block")
	aboutReasoning       = regexp.MustCompile(
		`(?i)(thinking|thought).*(signature|cannot be modified)|signature.*thinking|encrypted.content|\brs_\w+`)

	toolByPlace = regexp.MustCompile(`\btools[.\[](\d+)`)
	declaration = regexp.MustCompile(`function_declarations\[(\d+)`)
	toolByName  = regexp.MustCompile(`schema for function '([\w-]+)'`)
)

// blamedTool returns the position of the tool that an error is about, or -1.
func blamedTool(said string, tools []tool.Spec) int {
	if found := toolByName.FindStringSubmatch(said); found != nil {
		return slices.IndexFunc(tools, func(s tool.Spec) bool { return s.Name == found[1] })
	}
	// Gemini has all functions in its first tool.
	found := declaration.FindStringSubmatch(said)
	if found == nil {
		found = toolByPlace.FindStringSubmatch(said)
	}
	if found == nil || !strings.Contains(said, "schema") && !strings.Contains(said, "parameters") {
		return -1
	}
	if i, err := strconv.Atoi(found[1]); err == nil && i < len(tools) {
		return i
	}
	return -1
}
