// Package expr evaluates the expressions of a case.
package expr

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
)

// Env holds the variables. The input is the one named "input".
type Env = canon.Object

// Send is the value of `$send`.
type Send struct {
	Node string
	Arg  any
}

// Expr is an expression whose operators are known and have the right number of arguments.
type Expr struct {
	tree any
	// keys are those of an outermost object, as written.
	keys  []string
	given bool
}

// Given reports whether the expression was in the case. A given null is an expression.
func (e Expr) Given() bool { return e.given }

// UnmarshalJSON parses and checks an expression.
func (e *Expr) UnmarshalJSON(text []byte) error {
	clean, err := jsontext.Clean(text)
	if err != nil {
		return err
	}
	*e = Expr{given: true}
	e.tree, err = canon.Decode(clean)
	if err != nil {
		return err
	}
	if clean[0] == '{' {
		for _, member := range jsontext.Members(clean) {
			e.keys = append(e.keys, member.Key)
		}
	}
	return check(e.tree)
}

func asOperator(object canon.Object) (name string, args any, ok bool) {
	for key, member := range object {
		return key, member, len(object) == 1 && strings.HasPrefix(key, "$")
	}
	return "", nil, false
}

func check(tree any) error {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			if err := check(item); err != nil {
				return err
			}
		}
	case canon.Object:
		if name, member, ok := asOperator(tree); ok {
			args, isList := member.([]any)
			switch op, known := operators[name]; {
			case !known:
				return fmt.Errorf("unknown operator %q", name)
			case !isList:
				return fmt.Errorf("%s takes a list of arguments, not %.80s", name, canon.Text(member))
			case op.arity != variadic && len(args) != op.arity:
				return fmt.Errorf("%s takes %d arguments, not %d", name, op.arity, len(args))
			}
		}
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			if err := check(tree[key]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Eval returns the expression's value.
func (e Expr) Eval(env Env) (any, error) { return eval(e.tree, env) }

// EvalObject evaluates an expression that must give an object, and lists its keys. Those of an
// object that is written out keep their order, which decides the first of two bad writes.
func (e Expr) EvalObject(env Env) (object canon.Object, keys []string, err error) {
	v, err := e.Eval(env)
	if err != nil {
		return nil, nil, err
	}
	object, ok := v.(canon.Object)
	if !ok {
		return nil, nil, mismatch("an object", v)
	}
	keys = slices.Sorted(maps.Keys(object))
	slices.SortStableFunc(keys, func(a, b string) int { return slices.Index(e.keys, a) - slices.Index(e.keys, b) })
	return object, keys, nil
}

func eval(tree any, env Env) (_ any, err error) {
	switch tree := tree.(type) {
	case []any:
		return evalEach(tree, env)
	case canon.Object:
		if name, args, ok := asOperator(tree); ok {
			v, err := apply(name, args.([]any), env)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			return v, nil
		}
		object := make(canon.Object, len(tree))
		for key, member := range tree {
			object[key], err = eval(member, env)
			if err != nil {
				return nil, err
			}
		}
		return object, nil
	}
	return tree, nil
}

func evalEach(trees []any, env Env) (values []any, err error) {
	values = make([]any, len(trees))
	for i, tree := range trees {
		values[i], err = eval(tree, env)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func apply(name string, args []any, env Env) (any, error) {
	switch name {
	case "$get":
		return lookUp(env["input"], args), nil
	case "$var":
		return lookUp(env, args), nil
	case "$has":
		input, _ := env["input"].(canon.Object)
		key, isString := args[0].(string)
		_, found := input[key]
		return isString && found, nil
	case "$if":
		condition, err := eval(args[0], env)
		if err != nil {
			return nil, err
		}
		if condition == true {
			return eval(args[1], env)
		}
		return eval(args[2], env)
	case "$map":
		return mapItems(args[0], args[1], env)
	}
	values, err := evalEach(args, env)
	if err != nil {
		return nil, err
	}
	return operators[name].compute(values)
}

func mapItems(list, body any, env Env) (any, error) {
	v, err := eval(list, env)
	if err != nil {
		return nil, err
	}
	items, err := asList(v)
	if err != nil {
		return nil, err
	}
	inner := Env{}
	results := make([]any, len(items))
	maps.Copy(inner, env)
	for i, item := range items {
		inner["item"] = item
		results[i], err = eval(body, inner)
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func lookUp(v any, path []any) any {
	for _, part := range path {
		switch container := v.(type) {
		case canon.Object:
			key, ok := part.(string)
			if !ok {
				return nil
			}
			v = container[key]
		case []any:
			number, _ := part.(json.Number)
			index, err := number.Int64()
			if index < 0 {
				index += int64(len(container))
			}
			if err != nil || index < 0 || index >= int64(len(container)) {
				return nil
			}
			v = container[index]
		default:
			return nil
		}
	}
	return v
}
