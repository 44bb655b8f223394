package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

// Response asks for an answer that fits a schema. It lands in the key `structured_response`.
type Response struct {
	// Schemas lists the forms that the answer may take. Each describes an object.
	Schemas  []tool.Spec
	Strategy Strategy
	// Acknowledgement answers a valid call under [ByTool]. The default repeats the value.
	Acknowledgement string
	// FailOnMistake fails the run on an invalid answer under [ByTool], instead of asking again.
	// Without it, the fifth invalid answer to one message fails the run.
	FailOnMistake bool

	problem error
}

// ResponseOf asks for a T, a struct whose schema is derived as for tool.New.
func ResponseOf[T any](name, description string) Response {
	schema, err := tool.SchemaFor[T]()
	return Response{Schemas: []tool.Spec{{Name: name, Description: description, Schema: schema}}, problem: err}
}

// Strategy is how a model is made to keep to a schema. The zero value picks [ByProvider] if there
// is one schema and the model's profile allows it, and otherwise [ByTool].
type Strategy string

const (
	// ByTool offers a tool for each schema, and forces a tool call.
	ByTool Strategy = "tool"
	// ByProvider gives the schema to the provider. A final text that does not fit fails the run.
	ByProvider Strategy = "provider"
)

// structured is a checked Response. A nil one asks for nothing.
type structured struct {
	Response
	// checks has a tool for each schema, which returns its arguments.
	checks map[string]*tool.Tool
}

func (a *agent) compileResponse() error {
	r := a.Response
	switch {
	case r.problem != nil:
		return fmt.Errorf("its Response: %w", r.problem)
	case r.Strategy != "" && r.Strategy != ByTool && r.Strategy != ByProvider:
		return fmt.Errorf("its Response has the strategy %q; use tool or provider", r.Strategy)
	case r.Strategy == ByProvider && len(r.Schemas) != 1:
		return errors.New("the provider strategy takes exactly one schema")
	case len(r.Schemas) == 0:
		return nil
	}
	r.Schemas = slices.Clone(r.Schemas)
	a.output = &structured{r, map[string]*tool.Tool{}}
	for _, s := range r.Schemas {
		check := &tool.Tool{Spec: s, Run: func(_ context.Context, args json.RawMessage) (tool.Result, error) {
			return tool.Result{Artifact: args}, nil
		}}
		if err := check.Check(); err != nil {
			return fmt.Errorf("its Response: %w", err)
		}
		if a.output.checks[s.Name] != nil || a.local[s.Name] != nil || slices.Contains(a.remote, s.Name) {
			return fmt.Errorf("the schema %q has the name of a tool or of another schema", s.Name)
		}
		a.output.checks[s.Name] = check
	}
	return nil
}

func hasResponse(state values) bool {
	text := state[StructuredResponse.Name]
	return len(text) > 0 && string(text) != "null"
}

// native reports whether the provider, and not a tool, is to keep the model to the schema.
func (o *structured) native(model Model) bool {
	if o == nil {
		return false
	}
	if o.Strategy != "" {
		return o.Strategy == ByProvider
	}
	return len(o.Schemas) == 1 && ProfileOf(model).StructuredOutput
}

func (o *structured) toolSpecs(native bool) []tool.Spec {
	if o == nil || native {
		return nil
	}
	return o.Schemas
}

func (o *structured) ask(request Request, native bool) Request {
	if native {
		request.ResponseSchema = &o.Schemas[0]
	} else if o != nil {
		request.Tools = slices.Concat(request.Tools, o.Schemas)
		request.ToolChoice.Required = request.ToolChoice.Name == ""
	}
	return request
}

func (o *structured) fromText(ctx context.Context, text string) (json.RawMessage, error) {
	name := o.Schemas[0].Name
	if !json.Valid([]byte(text)) {
		return nil, fmt.Errorf("the model's answer is not JSON, so it does not fit the schema %q", name)
	}
	result, err := o.checks[name].Call(ctx, json.RawMessage(text))
	if result.IsError {
		return nil, fmt.Errorf("the model's answer does not fit the schema %q: %s", name, result.Text())
	}
	return result.Artifact, err
}

func (o *structured) fromCalls(
	ctx context.Context, calls []graph.ToolCall,
) (response json.RawMessage, answers []graph.Message, err error) {
	calls = slices.DeleteFunc(slices.Clone(calls), func(call graph.ToolCall) bool { return o.checks[call.Name] == nil })
	for _, call := range calls {
		result := tool.Mistake("Error: the reply gave %d structured responses. Give exactly one.", len(calls))
		if len(calls) == 1 {
			result, err = o.checks[call.Name].Call(ctx, call.Args)
			if err != nil {
				return nil, nil, err
			}
		}
		if !result.IsError {
			response = result.Artifact
			result = tool.Text(cmp.Or(o.Acknowledgement, "Returning structured response: "+string(response)))
		} else if o.FailOnMistake {
			return nil, nil, fmt.Errorf("the model's structured response is not valid: %s", result.Text())
		}
		answers = append(answers, Answer(call, result))
	}
	return response, answers, nil
}

// mostMistakes is how many replies to one message may have an invalid structured response before the run fails.
const mostMistakes = 5

func (o *structured) isMistake(m graph.Message) bool {
	return m.Role == RoleTool && m.Status == StatusError && o.checks[m.Name] != nil
}

// checkMistakes gives up on a model whose latest reply, which got these answers, is one invalid response too many.
func (o *structured) checkMistakes(earlier, answers []graph.Message) error {
	latest := slices.IndexFunc(answers, o.isMistake)
	if latest < 0 {
		return nil
	}
	mistakes := 1
	invalid := false
	for _, m := range slices.Backward(earlier[conversation.Last(earlier, RoleUser)+1:]) {
		invalid = invalid || o.isMistake(m)
		if m.Role == RoleAssistant && invalid {
			mistakes++
			invalid = false
		}
	}
	if mistakes < mostMistakes {
		return nil
	}
	const format = "the model's structured response is not valid after %d attempts: %s"
	return graph.Permanent(fmt.Errorf(format, mistakes, answers[latest].Text()))
}
