package route

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

const (
	// costLimit is in CEL's units: about one for each operation.
	costLimit    = 1_000_000
	bytesPerUnit = 100
)

// CEL charges for a call once it has run, and charges only 1 if the types were not known in
// advance, as the state's never are. So the calls that can take far longer than their arguments
// took to make are priced here, and refused before they run.
var prices = map[string]func(args []ref.Val) int{
	operators.Equals: lighter, operators.NotEquals: lighter,
	operators.In: func(args []ref.Val) int { return max(items(args[1]), 1) * weight(args[0], costLimit) },
	"distinct":   pairs, "hasAll": pairs, "hasAny": pairs, "hasOnly": pairs, "hasExactly": pairs,
	"flatten": whole, "format": whole, "sort": whole,
	"indexOf": search, "lastIndexOf": search, "matches": search,
	"join": func(args []ref.Val) int {
		return whole(args) + items(args[0])*len(text(args[len(args)-1]))/bytesPerUnit
	},
	"replace": func(args []ref.Val) int {
		return whole(args) + strings.Count(text(args[0]), text(args[1]))*len(text(args[2]))/bytesPerUnit
	},
}

// lighter is the lesser weight of two values, found without walking all of the heavier.
func lighter(args []ref.Val) int {
	for most := 16; ; most *= 4 {
		if least := min(weight(args[0], most), weight(args[1], most)); least <= most || most > costLimit {
			return least
		}
	}
}

func pairs(args []ref.Val) int {
	return max(items(args[0]), 1) * weight(args[len(args)-1], costLimit)
}

func search(args []ref.Val) int {
	return whole(args) + len(text(args[0]))*len(text(args[1]))/bytesPerUnit
}

func whole(args []ref.Val) (sum int) {
	for _, arg := range args {
		sum += weight(arg, costLimit)
	}
	return sum
}

// weight counts a value's parts, but stops once it has passed most.
func weight(v ref.Val, most int) int {
	sum := 1 + len(text(v))/bytesPerUnit
	switch v := v.(type) {
	case *types.Optional:
		if v.HasValue() {
			sum += weight(v.GetValue(), most-sum)
		}
	case traits.Iterable:
		object, isObject := v.(traits.Mapper)
		for each := v.Iterator(); sum <= most && each.HasNext() == types.True; {
			part := each.Next()
			sum += weight(part, most-sum)
			if isObject {
				sum += weight(object.Get(part), most-sum)
			}
		}
	}
	return sum
}

func items(v ref.Val) int {
	if list, ok := v.(traits.Lister); ok {
		return int(list.Size().(types.Int))
	}
	return 0
}

func text(v ref.Val) string {
	if bytes, ok := v.(types.Bytes); ok {
		return string(bytes)
	}
	s, _ := v.(types.String)
	return string(s)
}

// meter implements CEL's ActualCostEstimator.
type meter struct{}

func (meter) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	if price := prices[function]; price != nil && !slices.ContainsFunc(args, types.IsUnknownOrError) {
		return new(uint64(price(args)))
	}
	cost := 1
	for _, arg := range args {
		cost += len(text(arg)) / bytesPerUnit
	}
	if function == operators.Add || function == "reverse" {
		cost += items(args[len(args)-1])
	}
	return new(uint64(cost))
}

// checkPricesFirst makes each call in prices do nothing if it alone would pass the limit. The
// meter then ends the expression.
func checkPricesFirst(env *cel.Env) cel.ProgramOption {
	return cel.CustomDecoratorV2(func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, ok := step.(interpreter.InterpretableCall)
		if !ok || prices[call.Function()] == nil {
			return step, nil
		}
		name := call.Function()
		run, err := implementation(env, name)
		// With no overload's id, the extensions' own prices do not take the meter's place.
		return interpreter.NewCall(call.ID(), name, "", call.Args(), func(args ...ref.Val) ref.Val {
			if prices[name](args) > costLimit {
				return types.NewErr("cost limit exceeded")
			}
			return run(args...)
		}), err
	})
}

func implementation(env *cel.Env, name string) (functions.FunctionOp, error) {
	if name == operators.Equals || name == operators.NotEquals {
		return func(args ...ref.Val) ref.Val {
			return types.Bool((types.Equal(args[0], args[1]) == types.True) == (name == operators.Equals))
		}, nil
	}
	bindings, err := env.Functions()[name].Bindings()
	if err != nil {
		return nil, err
	}
	// The binding with the function's own name picks among its overloads.
	b := bindings[slices.IndexFunc(bindings, func(b *functions.Overload) bool { return b.Operator == name })]
	return func(args ...ref.Val) ref.Val {
		switch {
		case b.OperandTrait != 0 && !args[0].Type().HasTrait(b.OperandTrait):
			return types.NewErr("no such overload: %s", name)
		case len(args) == 1 && b.Unary != nil:
			return b.Unary(args[0])
		case len(args) == 2 && b.Binary != nil:
			return b.Binary(args[0], args[1])
		}
		return b.Function(args...)
	}, nil
}
