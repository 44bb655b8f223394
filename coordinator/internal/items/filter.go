package items

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// test is given a value's text, which is empty if the value is absent.
type test func(text []byte) bool

func compileFilter(filter []byte) (test, error) {
	if len(filter) == 0 {
		filter = []byte("null")
	}
	filter, err := jsontext.Clean(filter)
	switch {
	case err != nil:
		return nil, fault.BadJSON("the filter", err)
	case filter[0] == 'n' || string(filter) == "{}":
		return func([]byte) bool { return true }, nil
	case filter[0] != '{':
		return nil, fault.New(fault.InvalidArgument, "the filter must be an object, not %s", jsontext.Kind(filter[0]))
	}
	return compile(filter)
}

func compile(filter []byte) (test, error) {
	if filter[0] != '{' || len(filter) == len("{}") {
		return equals(filter), nil
	}
	var tests []test
	for _, m := range jsontext.Members(filter) {
		build := field
		if strings.HasPrefix(m.Key, "$") {
			build = operator
		}
		t, err := build(m)
		if err != nil {
			return nil, err
		}
		tests = append(tests, t)
	}
	return func(text []byte) bool {
		for _, passes := range tests {
			if !passes(text) {
				return false
			}
		}
		return true
	}, nil
}

func field(m jsontext.Member) (test, error) {
	inner, err := compile(m.Value)
	return func(text []byte) bool {
		if len(text) == 0 || text[0] != '{' {
			return false
		}
		return inner(jsontext.Find(jsontext.Members(text), m.Key))
	}, err
}

// orderings has the results of compare that each operator accepts.
var orderings = map[string][]int{"$gt": {1}, "$gte": {0, 1}, "$lt": {-1}, "$lte": {-1, 0}}

func operator(m jsontext.Member) (test, error) {
	same := equals(m.Value)
	accepted := orderings[m.Key]
	switch {
	case m.Key == "$eq":
		return same, nil
	case m.Key == "$ne":
		return func(text []byte) bool { return !same(text) }, nil
	case accepted != nil:
		return func(text []byte) bool {
			order, ok := compare(text, m.Value)
			return ok && slices.Contains(accepted, order)
		}, nil
	}
	return nil, fault.New(fault.InvalidArgument,
		"the filter has unknown operator %.40q; use $eq, $ne, $gt, $gte, $lt or $lte", m.Key)
}

// equals takes an absent value for null, as LangGraph does.
func equals(wanted []byte) test {
	canonical := jsontext.Canonical(wanted)
	return func(text []byte) bool {
		if len(text) == 0 {
			return wanted[0] == 'n'
		}
		if order, ok := compare(text, wanted); ok {
			return order == 0
		}
		return text[0] == wanted[0] && bytes.Equal(jsontext.Canonical(text), canonical)
	}
}

// compare orders two numbers or two strings.
func compare(a, b []byte) (order int, ok bool) {
	x := gjson.ParseBytes(a)
	y := gjson.ParseBytes(b)
	switch {
	case x.Type == gjson.Number && y.Type == gjson.Number:
		// Large integers that are the same as floats may still differ.
		return cmp.Or(cmp.Compare(x.Num, y.Num), cmp.Compare(x.Int(), y.Int())), true
	case x.Type == gjson.String && y.Type == gjson.String:
		return cmp.Compare(x.Str, y.Str), true
	}
	return 0, false
}
