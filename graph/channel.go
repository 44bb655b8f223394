package graph

import (
	"context"
	"errors"
	"reflect"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// ChannelOption sets a property of a channel of a map state. The zero ChannelOption sets none.
type ChannelOption struct{ apply func(*pb.ChannelSpec) }

// Hidden leaves the channel out of state reads and of `values` and `updates` events.
func Hidden() ChannelOption { return ChannelOption{func(c *pb.ChannelSpec) { c.Hidden = true }} }

// OneStep makes a written value last for the next superstep only.
func OneStep() ChannelOption {
	return ChannelOption{func(c *pb.ChannelSpec) { c.Lifetime = pb.Lifetime_LIFETIME_STEP }}
}

// NullDeletes makes a null remove its key from a channel whose reducer is `merge`.
func NullDeletes() ChannelOption {
	return ChannelOption{func(c *pb.ChannelSpec) { c.EagerRemoval = c.GetReducer() == pb.Reducer_REDUCER_MERGE }}
}

// Holding refuses clients' writes that do not fit a T, as a struct's field of that type would.
func Holding[T any]() ChannelOption {
	return ChannelOption{func(c *pb.ChannelSpec) {
		switch {
		case c.GetReducer() == pb.Reducer_REDUCER_MESSAGES:
		// The reducer takes more forms than T does.
		case len(c.GetInitial()) == 0:
			c.Schema = schemaOf(reflect.TypeFor[T]())
		default:
			c.Schema = nonNullSchemaOf(reflect.TypeFor[T]())
		}
	}}
}

// ReadState returns the state as the superstep began, to a node that a [Send] started. S must be
// the graph's own state type.
func ReadState[S any](ctx context.Context) (*S, error) {
	x, err := current(ctx)
	if err != nil {
		return nil, err
	}
	if x.graph == nil || x.node.run == nil || x.graph.state.typ != reflect.TypeFor[S]() {
		err := errors.New("graph.ReadState needs the context of a node, and the type of its graph's state")
		return nil, Permanent(err)
	}
	s := new(S)
	return s, x.readState(s)
}
