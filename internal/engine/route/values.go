package route

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// fromJSON keeps whole numbers as ints, so that `state.n + 1` works.
func fromJSON(text []byte) any {
	v, _ := jsontext.Decode(text) // the state is clean JSON
	return withNumbers(v)
}

func withNumbers(v any) any {
	switch v := v.(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		nearest, _ := v.Float64() // out of range, it is an infinity
		return nearest
	case []any:
		for i := range v {
			v[i] = withNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withNumbers(v[key])
		}
	}
	return v
}

// targets adds what an expression gave to a result.
type targets struct {
	paths  []*pb.Destination
	result *superstep.Result
	// room is how many bytes the targets may still take. Lists share their parts, so a cheap
	// expression can give a huge one.
	room int
}

var errTooLarge = errors.New("what it gave is over the size limit, or nests too deep")

func (t *targets) add(chosen ref.Val) error {
	list, ok := chosen.(traits.Lister)
	if !ok {
		return t.addOne(chosen)
	}
	for items := list.Iterator(); items.HasNext() == types.True; {
		if err := t.addOne(items.Next()); err != nil {
			return err
		}
	}
	return nil
}

func (t *targets) addOne(target ref.Val) error {
	switch target := target.(type) {
	case types.String, types.Bool:
		node, err := lookUp(t.paths, fmt.Sprint(target.Value()))
		t.result.Goto = append(t.result.Goto, node)
		t.room -= len(node) + 1
		if t.room < 0 {
			return errTooLarge
		}
		return err
	case traits.Mapper:
		node, _ := target.Find(types.String("node"))
		arg, hasArg := target.Find(types.String("arg"))
		if name, isName := node.(types.String); isName && hasArg {
			t.room -= len(name)
			text, err := t.encode(arg, 0)
			t.result.Sends = append(t.result.Sends, superstep.NewSend(string(name), text))
			return err
		}
	}
	return errNoTarget
}

func (t *targets) encode(v ref.Val, depth int) (text []byte, err error) {
	t.room--
	if t.room < 0 || depth > jsontext.MaxDepth {
		return nil, errTooLarge
	}
	switch v := v.(type) {
	case types.Null:
		return []byte("null"), nil
	case types.String, types.Bool, types.Int, types.Uint, types.Double:
		text, err = jsontext.Marshal(v.Value())
		t.room -= len(text)
		return text, err
	case traits.Lister:
		var items [][]byte
		for each := v.Iterator(); err == nil && each.HasNext() == types.True; {
			text, err = t.encode(each.Next(), depth+1)
			items = append(items, text)
		}
		return jsontext.List(items), err
	case traits.Mapper:
		var members []jsontext.Member
		for keys := v.Iterator(); err == nil && keys.HasNext() == types.True; {
			key := keys.Next()
			text, err = t.encode(v.Get(key), depth+1)
			members = append(members, jsontext.Member{Key: fmt.Sprint(key.Value()), Value: text})
			t.room -= len(members[len(members)-1].Key)
		}
		slices.SortFunc(members, func(a, b jsontext.Member) int { return strings.Compare(a.Key, b.Key) })
		return jsontext.Object(members...), err
	}
	return nil, fmt.Errorf("JSON cannot hold a value of type %s", v.Type().TypeName())
}
