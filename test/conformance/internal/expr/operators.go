package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
)

const variadic = -1

// operators without a compute function choose which of their arguments to evaluate, in apply.
var operators = map[string]struct {
	arity   int
	compute func(args []any) (any, error)
}{
	"$get":      {arity: variadic},
	"$var":      {arity: variadic},
	"$has":      {arity: 1},
	"$if":       {arity: 3},
	"$map":      {arity: 2},
	"$len":      {1, length},
	"$add":      {variadic, add},
	"$lt":       {2, less},
	"$mod":      {2, remainder},
	"$eq":       {2, func(args []any) (any, error) { return canon.Text(args[0]) == canon.Text(args[1]), nil }},
	"$contains": {2, contains},
	"$concat":   {variadic, concat},
	"$text":     {variadic, func(args []any) (any, error) { return canon.Join(args...), nil }},
	"$send":     {2, send},
}

func mismatch(want string, got any) error {
	return fmt.Errorf("needs %s, not %.80s", want, canon.Text(got))
}

func asList(v any) ([]any, error) {
	list, ok := v.([]any)
	if !ok && v != nil {
		return nil, mismatch("a list", v)
	}
	return list, nil
}

// asNumbers reads numbers exactly, with null as 0, and reports whether all are integers.
func asNumbers(args []any) (numbers []*big.Rat, integers bool, err error) {
	integers = true
	for _, arg := range args {
		if arg == nil {
			arg = canon.Int(0)
		}
		text, _ := arg.(json.Number)
		number, ok := new(big.Rat).SetString(string(text))
		if !ok {
			return nil, false, mismatch("a number", arg)
		}
		numbers = append(numbers, number)
		integers = integers && !strings.ContainsAny(string(text), ".eE")
	}
	return numbers, integers, nil
}

func length(args []any) (any, error) {
	switch v := args[0].(type) {
	case string:
		return canon.Int(utf8.RuneCountInString(v)), nil
	case canon.Object:
		return canon.Int(len(v)), nil
	}
	list, err := asList(args[0])
	return canon.Int(len(list)), err
}

func add(args []any) (any, error) {
	terms, integers, err := asNumbers(args)
	if err != nil {
		return nil, err
	}
	exact := new(big.Rat)
	rounded := 0.0
	for _, term := range terms {
		f, _ := term.Float64()
		exact.Add(exact, term)
		rounded += f
	}
	if integers {
		return json.Number(exact.RatString()), nil
	}
	return canon.Float(rounded), nil
}

func less(args []any) (any, error) {
	numbers, _, err := asNumbers(args)
	if err != nil {
		return nil, err
	}
	return numbers[0].Cmp(numbers[1]) < 0, nil
}

func remainder(args []any) (any, error) {
	numbers, integers, err := asNumbers(args)
	if err != nil {
		return nil, err
	}
	if !integers || numbers[1].Sign() <= 0 {
		return nil, errors.New("needs integers, the second above 0")
	}
	return json.Number(new(big.Int).Mod(numbers[0].Num(), numbers[1].Num()).String()), nil
}

func contains(args []any) (any, error) {
	whole, first := args[0].(string)
	part, second := args[1].(string)
	if !first || !second {
		return nil, mismatch("two strings", args)
	}
	return strings.Contains(whole, part), nil
}

func concat(args []any) (any, error) {
	joined := []any{}
	for _, arg := range args {
		list, err := asList(arg)
		if err != nil {
			return nil, err
		}
		joined = append(joined, list...)
	}
	return joined, nil
}

func send(args []any) (any, error) {
	node, ok := args[0].(string)
	if !ok {
		return nil, mismatch("a node's name", args[0])
	}
	return Send{node, args[1]}, nil
}
