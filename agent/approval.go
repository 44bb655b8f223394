package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

// Approval holds rules by the name of their tool. Other tools run freely.
type Approval map[string]Rule

// Rule makes the calls of a tool wait for a person. The zero Rule asks about every call.
type Rule struct {
	// Decisions lists what the person may decide. Nil allows all four.
	Decisions []DecisionType
	// Description is shown to the person. The default gives the tool and its arguments.
	Description string
	// When, unless nil, picks the calls to ask about. Its first choice for a call stands.
	When func(ctx context.Context, call graph.ToolCall) (bool, error)
	// Free lets the tool run without asking, as if it had no rule.
	Free bool
	// Optional accepts the rule in an agent that lacks the tool, for rules that agents share.
	Optional bool
}

// DecisionType is a kind of [Decision].
type DecisionType string

const (
	// Approve runs the call.
	Approve DecisionType = "approve"
	// Edit runs another call under the same id.
	Edit DecisionType = "edit"
	// Reject tells the model that the call was refused.
	Reject DecisionType = "reject"
	// Respond gives the model the person's message as the call's result.
	Respond DecisionType = "respond"
)

var allDecisions = []DecisionType{Approve, Edit, Reject, Respond}

// ApprovalRequest is the value of the interrupt. Both lists have an entry for each waiting call.
type ApprovalRequest struct {
	ActionRequests []Action       `json:"action_requests"`
	ReviewConfigs  []ReviewConfig `json:"review_configs"`
}

// Action is a call as a person sees or edits it.
type Action struct {
	Name        string          `json:"name"`
	Args        json.RawMessage `json:"args"`
	Description string          `json:"description,omitempty"`
}

// ReviewConfig says what may be decided about a call.
type ReviewConfig struct {
	ActionName       string         `json:"action_name"`
	AllowedDecisions []DecisionType `json:"allowed_decisions"`
}

// Decisions answers an [ApprovalRequest], by position.
type Decisions struct {
	Decisions []Decision `json:"decisions"`
}

// Decide is the answer to resume a thread with.
func Decide(decisions ...Decision) Decisions { return Decisions{decisions} }

// Decision is what a person decides about one call.
type Decision struct {
	Type DecisionType `json:"type"`
	// Message is the reason for Reject, or the result for Respond.
	Message string `json:"message,omitempty"`
	// EditedAction is the call that Edit runs.
	EditedAction *Action `json:"edited_action,omitempty"`
}

// checkApproval leaves only the rules that ask.
func (a *agent) checkApproval() error {
	var problems []error
	a.Approval = maps.Clone(a.Approval)
	for _, name := range slices.Sorted(maps.Keys(a.Approval)) {
		rule := a.Approval[name]
		if rule.Decisions == nil {
			rule.Decisions = allDecisions
		}
		unknown := func(d DecisionType) bool { return !slices.Contains(allDecisions, d) }
		if len(rule.Decisions) == 0 || slices.ContainsFunc(rule.Decisions, unknown) {
			const format = "the approval rule for %q allows the decisions %q; choose one or more of %q"
			problems = append(problems, fmt.Errorf(format, name, rule.Decisions, allDecisions))
		}
		a.Approval[name] = rule
		if rule.Free {
			delete(a.Approval, name)
		}
	}
	return errors.Join(problems...)
}

func (a *agent) runApproval(ctx context.Context, state *values) (graph.Update, error) {
	ctx, _ = withTaskState(ctx, *state)
	messages, err := state.latestReply()
	if err != nil {
		return nil, err
	}
	gated, err := a.gated(ctx, conversation.Pending(messages))
	if err != nil || len(gated) == 0 {
		return nil, err
	}
	var request ApprovalRequest
	for _, call := range gated {
		rule := a.Approval[call.Name]
		description := rule.Description
		if description == "" {
			description = fmt.Sprintf("Tool execution requires approval\n\nTool: %s\nArgs: %s", call.Name, call.Args)
		}
		request.ActionRequests = append(request.ActionRequests, Action{call.Name, call.Args, description})
		allowed := rule.Decisions
		if allowed == nil { // the rule went while the thread was paused
			allowed = allDecisions
		}
		request.ReviewConfigs = append(request.ReviewConfigs, ReviewConfig{call.Name, allowed})
	}
	answer, err := graph.InterruptWithSchema[Decisions](ctx, request, request.answerSchema(a.editable(ctx, request)))
	if err != nil {
		return nil, err
	}
	return applyDecisions(messages[conversation.Last(messages, RoleAssistant)], gated, answer.Decisions), nil
}

// gated picks the calls to ask about. The choice is recorded: decisions go by position, and by the
// time that they come, a rule may pick other calls or none.
func (a *agent) gated(ctx context.Context, calls []graph.ToolCall) ([]graph.ToolCall, error) {
	picked := map[string]bool{}
	for _, call := range calls {
		rule, asks := a.Approval[call.Name]
		if asks && rule.When != nil {
			var err error
			asks, err = rule.When(ctx, call)
			if err != nil {
				return nil, fmt.Errorf("the approval rule for %q: %w", call.Name, err)
			}
		}
		picked[call.ID] = asks
	}
	// The record is of these very calls, which an update may have replaced.
	picked, err := graph.Record(ctx, derivedID("gated", string(plainJSON(calls))), picked)
	return slices.DeleteFunc(calls, func(call graph.ToolCall) bool { return !picked[call.ID] }), err
}

func applyDecisions(reply graph.Message, calls []graph.ToolCall, decisions []Decision) graph.Update {
	var changed []graph.Message
	edited := false
	for i, call := range calls {
		switch d := decisions[i]; {
		case d.Type == Edit:
			at := slices.IndexFunc(reply.ToolCalls, func(c graph.ToolCall) bool { return c.ID == call.ID })
			reply.ToolCalls[at] = graph.ToolCall{ID: call.ID, Name: d.EditedAction.Name, Args: d.EditedAction.Args}
			edited = true
		case d.Type == Respond:
			changed = append(changed, Answer(call, tool.Text(d.Message)))
		case d.Type == Reject && d.Message != "":
			refusal := tool.Mistake("User rejected the tool call for `%s` with reason: %s", call.Name, d.Message)
			changed = append(changed, Answer(call, refusal))
		case d.Type == Reject:
			refusal := tool.Mistake("User rejected the tool call for `%s` with id %s. It did not run. "+
				"Do not retry it unless the user asks.", call.Name, call.ID)
			changed = append(changed, Answer(call, refusal))
		}
	}
	if edited {
		changed = slices.Insert(changed, 0, reply)
	}
	if len(changed) == 0 {
		return nil
	}
	return graph.Update{Append(changed...)}
}

// editable gives, by name, the argument schemas of the tools whose calls a person may edit. Each is a resource of its
// own, so that its references still hold inside another schema.
func (a *agent) editable(ctx context.Context, request ApprovalRequest) map[string]json.RawMessage {
	schemas := map[string]json.RawMessage{}
	for _, config := range request.ReviewConfigs {
		name := config.ActionName
		if schemas[name] != nil || !slices.Contains(config.AllowedDecisions, Edit) {
			continue
		}
		schema, err := jsontext.Clean(a.argumentSchema(ctx, name))
		if err != nil || !jsontext.IsObject(schema) {
			continue
		}
		schema = jsontext.Fields(jsontext.Members(schema)).With("$id", jsontext.Quote("urn:tool:"+name)).Bytes()
		// One that does not compile would turn off every check of the answer.
		if _, err := spec.CompileSchema(schema); err == nil {
			schemas[name] = schema
		}
	}
	return schemas
}

// argumentSchema is empty for a tool that cannot be looked up. Its call then says what is wrong.
func (a *agent) argumentSchema(ctx context.Context, name string) []byte {
	if local := a.local[name]; local != nil {
		return local.Schema
	}
	hosted, err := tool.Lookup(ctx, name)
	if err != nil {
		return nil
	}
	return hosted[0].Schema
}

// answerSchema lets the mesh refuse wrong decisions, and edits that a tool would refuse, while the thread stays paused.
func (r ApprovalRequest) answerSchema(tools map[string]json.RawMessage) json.RawMessage {
	type object = map[string]any
	needs := func(decision DecisionType, key string, value object) object {
		return object{
			"if":   object{"properties": object{"type": object{"const": decision}}},
			"then": object{"required": []string{key}, "properties": object{key: value}},
		}
	}
	// The decoder ignores case, so another spelling of a key would get past the checks.
	lowerCase := object{"pattern": "^[a-z0-9_]*$"}
	var items []object
	for _, config := range r.ReviewConfigs {
		items = append(items, object{
			"$ref":       "#/$defs/decision",
			"properties": object{"type": object{"enum": config.AllowedDecisions}},
		})
	}
	action := object{
		"type":          "object",
		"required":      []string{"name", "args"},
		"propertyNames": lowerCase,
		"properties":    object{"name": object{"type": "string"}, "args": object{"type": "object"}},
	}
	definitions := object{"decision": object{
		"type":          "object",
		"required":      []string{"type"},
		"propertyNames": lowerCase,
		"properties":    object{"message": object{"type": []string{"string", "null"}}},
		"allOf": []object{
			needs(Respond, "message", object{"type": "string"}),
			needs(Edit, "edited_action", action),
		},
	}}
	var fits []object
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		definitions["tool."+name] = tools[name]
		fits = append(fits, object{
			"if":   object{"properties": object{"name": object{"const": name}}},
			"then": object{"properties": object{"args": object{"$ref": "urn:tool:" + name}}},
		})
	}
	if len(fits) > 0 {
		action["allOf"] = fits
	}
	return plainJSON(object{
		"type": "object", "required": []string{"decisions"}, "propertyNames": lowerCase,
		"properties": object{"decisions": object{
			"type":        "array",
			"prefixItems": items,
			"minItems":    len(items),
			"maxItems":    len(items),
		}},
		"$defs": definitions,
	})
}
