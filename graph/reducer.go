package graph

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// reducer is an author's own.
type reducer struct {
	typ  reflect.Type
	fold func(old []byte, writes [][]byte) ([]byte, error)
}

// Reducer names the author's own reducer, for use in `reducer` tags. It runs on a worker of the
// graph's pool, possibly more than once for a write, so it must be pure. The channel starts as
// an empty T; if T is a pointer or an interface, its first write is stored as it is.
func Reducer[S, T any](b *Builder[S], name string, combine func(old, write T) (T, error)) {
	if _, taken := builtIn[name]; taken || b.reducers[name] != nil {
		b.problem("the reducer name %q is taken", name)
	}
	if combine == nil {
		b.problem("reducer %q is nil", name)
	}
	b.reducers[name] = &reducer{reflect.TypeFor[T](), func(old []byte, writes [][]byte) ([]byte, error) {
		var current T
		if err := json.Unmarshal(old, &current); err != nil {
			return nil, err
		}
		for _, text := range writes {
			var write T
			err := json.Unmarshal(text, &write)
			if err == nil {
				current, err = combine(current, write)
			}
			if err != nil {
				return nil, err
			}
		}
		return encodeNilAsEmpty(current)
	}}
}

// apply folds writes into old, which is nil if the channel is absent.
func (r *reducer) apply(channel string, old *value.Value, writes [][]byte) (text []byte, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
		if err != nil {
			failed := fault.New(fault.ReducerFailed, "the reducer of channel %q rejected a write: %v", channel, err)
			err = failed.InChannel(channel)
		}
	}()
	if old == nil {
		return r.fold(writes[0], writes[1:])
	}
	return r.fold(old.Bytes(), writes)
}

var builtIn = map[string]struct {
	reducer pb.Reducer
	initial string
	needs   string
}{
	"":          {pb.Reducer_REDUCER_UNSPECIFIED, "", ""},
	"overwrite": {pb.Reducer_REDUCER_OVERWRITE, "", ""},
	"append":    {pb.Reducer_REDUCER_APPEND, "[]", "a slice"},
	"messages":  {pb.Reducer_REDUCER_MESSAGES, "[]", "a slice"},
	"sum":       {pb.Reducer_REDUCER_SUM, "0", "a number"},
	"max":       {pb.Reducer_REDUCER_MAX, "0", "a number"},
	"merge":     {pb.Reducer_REDUCER_MERGE, "{}", "a map"},
}

func (d *draft) compileChannels(g *Graph) {
	for _, c := range d.state.channels {
		s := &pb.ChannelSpec{Name: c.name}
		d.spec.Channels = append(d.spec.Channels, s)
		kind, isBuiltIn := builtIn[c.reducer]
		switch own := d.reducers[c.reducer]; {
		case isBuiltIn:
			s.Reducer = kind.reducer
			s.Initial = []byte(kind.initial)
			if kind.needs != "" && !holds(c.typ, kind.needs) {
				d.problem("channel %q has type %s, but the reducer %q needs %s", c.name, c.typ, c.reducer, kind.needs)
			}
			switch {
			case s.GetReducer() == pb.Reducer_REDUCER_MESSAGES:
			// The reducer takes more forms than the type does.
			case kind.needs == "":
				s.Schema = schemaOf(c.typ)
			default:
				s.Schema = nonNullSchemaOf(c.typ)
			}
		case own == nil:
			d.problem("channel %q has unknown reducer %q; use append, sum, max, merge, messages or overwrite, "+
				"or define it with graph.Reducer", c.name, c.reducer)
		case c.index != nil && own.typ != c.typ:
			d.problem("channel %q has type %s, but its reducer %q takes %s", c.name, c.typ, c.reducer, own.typ)
		default:
			g.reducers[c.name] = own
			s.Reducer = pb.Reducer_REDUCER_WORKER
			s.Schema = schemaOf(own.typ)
			s.ValueSchema = s.GetSchema()
			if empty, _ := encodeNilAsEmpty(reflect.Zero(own.typ).Interface()); string(empty) != "null" {
				s.Initial = empty
			}
		}
		for _, option := range c.options {
			if option.apply != nil {
				option.apply(s)
			}
		}
		if d.adjustChannel != nil {
			d.adjustChannel(s)
		}
	}
}

// holds reports whether t can hold what a reducer needs.
func holds(t reflect.Type, needs string) bool {
	zero := reflect.Zero(t)
	switch {
	case t.Kind() == reflect.Interface || decodesItself(t):
		return true
	case zero.CanInt() || zero.CanUint() || zero.CanFloat():
		return needs == "a number"
	case t.Kind() == reflect.Slice:
		return needs == "a slice" && t.Elem().Kind() != reflect.Uint8
	}
	return needs == "a map" && t.Kind() == reflect.Map
}

// encodeNilAsEmpty turns v into JSON, in which a nil slice or map counts as an empty one.
func encodeNilAsEmpty(v any) ([]byte, error) {
	text, err := jsontext.Marshal(v)
	if t := reflect.TypeOf(v); string(text) == "null" && t != nil && !decodesItself(t) {
		switch {
		case holds(t, "a slice"):
			return []byte("[]"), nil
		case holds(t, "a map"):
			return []byte("{}"), nil
		}
	}
	return text, err
}
