package graph

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/stepmesh/stepmesh/internal/engine/superstep"
)

// stateType maps a Go type to channels.
type stateType struct {
	typ      reflect.Type
	channels []channel
}

type channel struct {
	name, reducer string
	typ           reflect.Type
	// index and offset locate a struct's field.
	index  []int
	offset uintptr
	// quoted and indirect mark the `,string` option and fields behind an embedded pointer.
	quoted, indirect bool
	// tagged says that the name comes from a json tag.
	tagged  bool
	options []ChannelOption
}

func describeState(t reflect.Type) (*stateType, []string) {
	fields, ambiguous := resolveFields(t)
	state := &stateType{typ: t, channels: fields}
	var problems []string
	problem := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	for _, name := range ambiguous {
		problem("several fields are named %q; tell them apart with json tags", name)
	}
	if t.Kind() != reflect.Struct && (t.Kind() != reflect.Map || t.Key().Kind() != reflect.String) {
		problem("the state must be a struct or a map with string keys, not %s", t)
	}
	for _, c := range state.channels {
		switch kind := c.typ.Kind(); {
		case c.quoted:
			problem("channel %q has the json option \"string\", which a state's own fields cannot use", c.name)
		case c.indirect:
			problem("channel %q is in an embedded pointer; embed the struct itself", c.name)
		case kind == reflect.Chan || kind == reflect.Func || kind == reflect.Complex64 || kind == reflect.Complex128:
			problem("channel %q has type %s, which JSON cannot hold; tag it `json:\"-\"`", c.name, c.typ)
		}
	}
	return state, problems
}

func (s *stateType) channel(name string) *channel {
	for i := range s.channels {
		if s.channels[i].name == name {
			return &s.channels[i]
		}
	}
	return nil
}

// decode fills target, a pointer to a new state.
func (s *stateType) decode(values superstep.Values, target any) error {
	state := reflect.ValueOf(target).Elem()
	if state.Kind() == reflect.Map {
		state.Set(reflect.MakeMap(s.typ))
	}
	for _, c := range s.channels {
		v := values[c.name]
		if v == nil {
			continue
		}
		var pointer reflect.Value
		if c.index != nil {
			pointer = state.FieldByIndex(c.index).Addr()
		} else {
			pointer = reflect.New(c.typ)
		}
		if err := decodeValue(v, pointer); err != nil {
			return Permanent(fmt.Errorf("key %q does not fit the state: %w", c.name, err))
		}
		if c.index == nil {
			state.SetMapIndex(reflect.ValueOf(c.name).Convert(s.typ.Key()), pointer.Elem())
		}
	}
	return nil
}

// locate returns the channel that field points to, if it lies in the struct that state points to.
func (s *stateType) locate(state any, field reflect.Value) *channel {
	offset := field.Pointer() - reflect.ValueOf(state).Pointer()
	for i, c := range s.channels {
		if c.index != nil && c.offset == offset && c.typ == field.Type().Elem() {
			return &s.channels[i]
		}
	}
	return nil
}

// blank is a state that exists only for the addresses of its fields.
type blank struct {
	state any
	typ   *stateType
}

var blanks sync.Map // reflect.Type to blank

// Fields returns an empty state whose fields name its channels, for use with [Set] where there
// is no state at hand: in a [SendNode], in a command to a parent graph, or in a client. Do not
// write to it.
func Fields[S any]() *S {
	t := reflect.TypeFor[S]()
	found, ok := blanks.Load(t)
	if !ok {
		found, _ = blanks.LoadOrStore(t, blank{new(S), &stateType{t, jsonFields(t)}})
	}
	return found.(blank).state.(*S)
}

func locateInBlanks(field reflect.Value) (c *channel) {
	blanks.Range(func(_, found any) bool {
		b := found.(blank)
		c = b.typ.locate(b.state, field)
		return c == nil
	})
	return c
}
