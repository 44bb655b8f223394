// Package metafilter is the filter with which a project's auth limits a user to some threads or
// assistants, by their metadata. hook.proto's Decision describes its form.
package metafilter

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

const maxBytes = 256 << 10

type test func(metadata map[string]any) bool

// Filter is a checked filter. A nil one matches everything.
type Filter struct {
	text    []byte
	matches test
}

// Parse gives nil for empty text. It refuses an operator that it does not know, since passing over
// one would let too much through.
func Parse(text []byte) (*Filter, error) {
	if len(text) == 0 {
		return nil, nil
	}
	if len(text) > maxBytes {
		return nil, fault.New(fault.LimitExceeded, "the filter is %d bytes, over the limit of %d", len(text), maxBytes)
	}
	clean, err := jsontext.Clean(text)
	if err != nil {
		return nil, fault.BadJSON("the filter", err)
	}
	decoded, _ := jsontext.Decode(clean) // it is clean
	matches, err := compile(decoded)
	if err != nil {
		return nil, fault.New(fault.InvalidArgument, "the filter is not valid: %v", err)
	}
	return &Filter{clean, matches}, nil
}

// Text is what Parse takes.
func (f *Filter) Text() []byte {
	if f == nil {
		return nil
	}
	return f.text
}

// Matches tests an object of metadata, which must be clean JSON or empty.
func (f *Filter) Matches(metadata []byte) bool {
	if f == nil {
		return true
	}
	decoded, _ := jsontext.Decode(metadata) // empty text gives nil, which has no keys
	object, _ := decoded.(map[string]any)
	return f.matches(object)
}

// And returns the filter for what both match.
func (f *Filter) And(other *Filter) *Filter {
	if f == nil {
		return other
	}
	if other == nil {
		return f
	}
	return &Filter{
		text:    jsontext.Object(jsontext.Member{Key: "$and", Value: jsontext.List([][]byte{f.text, other.text})}),
		matches: allOf([]test{f.matches, other.matches}),
	}
}

// Required lists strings that every match has under their keys, by which an index can find them.
func (f *Filter) Required() []jsontext.Member { return requiredBy(f.Text()) }

func requiredBy(filter []byte) []jsontext.Member {
	var required []jsontext.Member
	for _, m := range jsontext.Members(filter) {
		if m.Key == "$and" {
			for _, part := range jsontext.Items(m.Value) {
				required = append(required, requiredBy(part)...)
			}
		}
		if m.Value[0] == '{' {
			operators := jsontext.Members(m.Value)
			if len(operators) == 1 && operators[0].Key == "$eq" {
				m.Value = operators[0].Value
			}
		}
		if m.Value[0] == '"' {
			required = append(required, m)
		}
	}
	return required
}

func compile(filter any) (test, error) {
	members, isObject := filter.(map[string]any)
	if !isObject {
		return nil, errors.New("a filter must be an object")
	}
	var tests []test
	for key, wanted := range members {
		build := compileKey
		if strings.HasPrefix(key, "$") {
			build = compileGroup
		}
		built, err := build(key, wanted)
		if err != nil {
			return nil, err
		}
		tests = append(tests, built)
	}
	return allOf(tests), nil
}

func allOf(tests []test) test {
	return func(metadata map[string]any) bool {
		return !slices.ContainsFunc(tests, func(passes test) bool { return !passes(metadata) })
	}
}

func compileGroup(operator string, operand any) (test, error) {
	if operator != "$and" && operator != "$or" {
		return nil, fmt.Errorf("%.40q cannot join filters; use $and or $or", operator)
	}
	filters, _ := operand.([]any)
	if len(filters) == 0 {
		return nil, fmt.Errorf("%s takes a list of filters", operator)
	}
	var tests []test
	for _, filter := range filters {
		built, err := compile(filter)
		if err != nil {
			return nil, err
		}
		tests = append(tests, built)
	}
	if operator == "$and" {
		return allOf(tests), nil
	}
	return func(metadata map[string]any) bool {
		return slices.ContainsFunc(tests, func(passes test) bool { return passes(metadata) })
	}, nil
}

var comparisons = map[string]func(held, wanted any) bool{"$eq": equal, "$contains": contains}

func compileKey(key string, wanted any) (test, error) {
	against := func(compare func(held, wanted any) bool, operand any) test {
		return func(metadata map[string]any) bool {
			held, present := metadata[key]
			return present && compare(held, operand)
		}
	}
	operators, _ := wanted.(map[string]any)
	isOperator := func(name string) bool { return strings.HasPrefix(name, "$") }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(operators)), isOperator) {
		return against(equal, wanted), nil
	}
	var tests []test
	for name, operand := range operators {
		if comparisons[name] == nil {
			return nil, fmt.Errorf("key %.100q has unknown operator %.40q; use $eq or $contains", key, name)
		}
		tests = append(tests, against(comparisons[name], operand))
	}
	return allOf(tests), nil
}

// contains reports whether a list has an item, or every one of several.
func contains(held, wanted any) bool {
	list, isList := held.([]any)
	items, several := wanted.([]any)
	if !several {
		items = []any{wanted}
	}
	lacks := func(item any) bool {
		return !slices.ContainsFunc(list, func(has any) bool { return equal(has, item) })
	}
	return isList && !slices.ContainsFunc(items, lacks)
}

func equal(held, wanted any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		object, isObject := held.(map[string]any)
		return isObject && maps.EqualFunc(object, wanted, equal)
	case []any:
		list, isList := held.([]any)
		return isList && slices.EqualFunc(list, wanted, equal)
	case json.Number:
		number, isNumber := held.(json.Number)
		return isNumber && SameNumber(number, wanted)
	}
	return held == wanted
}

// SameNumber takes 1.0 for 1, which is all that JavaScript can write. Integers are compared exactly.
func SameNumber(a, b json.Number) bool {
	if a == b || !strings.ContainsAny(a.String(), ".eE") && !strings.ContainsAny(b.String(), ".eE") {
		return a == b
	}
	x, badX := a.Float64()
	y, badY := b.Float64()
	return badX == nil && badY == nil && x == y
}
