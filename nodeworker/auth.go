package nodeworker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/auth"
	"github.com/stepmesh/stepmesh/internal/worker/hookhost"
	"github.com/stepmesh/stepmesh/internal/worker/taskctx"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var actions = map[string][]string{
	"threads":    {"create", "read", "update", "delete", "search", "create_run"},
	"assistants": {"create", "read", "update", "delete", "search"},
	"store":      {"put", "get", "search", "delete", "list_namespaces"},
}

// checkRules refuses a misspelt name, whose handler would never be called.
func checkRules(rules *auth.Rules) error {
	if rules.Authenticate == nil {
		return errors.New("the worker's Auth needs Authenticate")
	}
	for name, handler := range rules.On {
		resource, action, hasAction := strings.Cut(name, ".")
		known, isResource := actions[resource]
		if name != "*" && (!isResource || hasAction && !slices.Contains(known, action)) {
			return fmt.Errorf(`the worker's Auth.On has %q, which is no resource or action; `+
				`use names such as "threads" and "store.put"`, name)
		}
		if handler == nil {
			return fmt.Errorf("the worker's Auth.On[%q] is nil", name)
		}
	}
	return nil
}

func authenticate(ctx context.Context, rules *auth.Rules, wire *pb.HttpRequest) (*pb.User, error) {
	request, err := hookhost.RequestOf(ctx, wire)
	if err != nil {
		return nil, err
	}
	user, err := rules.Authenticate(ctx, request)
	if err != nil {
		return nil, err
	}
	if user == nil || user.Identity == "" {
		return nil, errors.New("the worker's Auth.Authenticate returned neither an error nor a user with an identity")
	}
	found := &pb.User{Identity: user.Identity, Permissions: user.Permissions}
	if len(user.Details) > 0 {
		found.Details, err = json.Marshal(user.Details)
	}
	return found, err
}

func authorize(ctx context.Context, rules *auth.Rules, request *pb.Authorize) (_ *pb.Decisions, err error) {
	decisions := &pb.Decisions{}
	if request.GetRequest() != nil {
		decisions.User, err = authenticate(ctx, rules, request.GetRequest())
		if err != nil {
			return nil, err
		}
	}
	ctx = taskctx.WithUser(ctx, cmp.Or(decisions.GetUser(), request.GetUser()))
	for _, operation := range request.GetOperations() {
		decision, err := decide(ctx, handlerFor(rules, operation), operation)
		if err != nil {
			return nil, err
		}
		decisions.Decisions = append(decisions.Decisions, decision)
	}
	return decisions, nil
}

// handlerFor returns the most specific handler, or nil.
func handlerFor(rules *auth.Rules, operation *pb.Authorize_Operation) auth.Handler {
	for _, name := range []string{operation.GetResource() + "." + operation.GetAction(), operation.GetResource(), "*"} {
		if handler := rules.On[name]; handler != nil {
			return handler
		}
	}
	return nil
}

func decide(ctx context.Context, handler auth.Handler, wire *pb.Authorize_Operation) (*pb.Decision, error) {
	decision := &pb.Decision{}
	if handler == nil {
		return decision, nil
	}
	operation := &auth.Operation{User: auth.UserOf(ctx), Resource: wire.GetResource(), Action: wire.GetAction()}
	decoder := json.NewDecoder(bytes.NewReader(wire.GetValue()))
	decoder.UseNumber()
	if err := decoder.Decode(&operation.Value); err != nil {
		return nil, err
	}
	before, _ := json.Marshal(operation.Value) // it has just been decoded
	filter, err := handler(ctx, operation)
	if err != nil {
		return nil, err
	}
	after, err := json.Marshal(operation.Value)
	if err != nil {
		return nil, fmt.Errorf("the handler left a value that is not JSON: %w", err)
	}
	if !bytes.Equal(before, after) {
		decision.Value = after
	}
	if filter != nil {
		decision.Filter, err = json.Marshal(filter)
	}
	return decision, err
}
