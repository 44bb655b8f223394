package graph

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Update is what a node changes. A channel that it does not mention is not written, so a nil
// Update changes nothing.
//
//	return graph.Update{graph.Set(&s.Draft, text), graph.Set(&s.Rounds, 1)}, nil
type Update []Change

// Change is one part of an Update.
type Change struct {
	// A write has a field or a key.
	field     any
	key       string
	value     any
	overwrite bool

	next     Next
	toParent bool
}

// Set writes a value, zero included, through the channel's reducer. field is the address of a
// field of the node's own state, or of [Fields].
func Set[T any](field *T, value T) Change { return Change{field: field, value: value} }

// Append writes items to a channel whose reducer is `append` or `messages`.
func Append[T any](field *[]T, items ...T) Change { return Set(field, items) }

// SetNull writes JSON's null.
func SetNull[T any](field *T) Change { return Change{field: field} }

// Overwrite sets a channel past its reducer, and discards the superstep's other writes to it.
func Overwrite[T any](field *T, value T) Change {
	return Change{field: field, value: value, overwrite: true}
}

// SetKey is Set by the channel's name, for a map state or a write that is not of the field's type.
func SetKey(channel string, value any) Change { return Change{key: channel, value: value} }

// Command returns the update together with tasks to start next, beside those of the node's edges.
func Command(update Update, next Next) Update {
	return append(slices.Clip(update), Change{next: append(Next{}, next...)})
}

// ParentCommand ends the subgraph that the node is in. The update and the targets apply to the
// parent graph, as if the subgraph's node had returned them.
func ParentCommand(update Update, next Next) Update {
	return append(slices.Clip(update), Change{next: append(Next{}, next...), toParent: true})
}

// Next is where a router or a command leads.
type Next []Target

// Target is a node to start: by name, or with an argument if Arg is not nil.
type Target struct {
	Node string
	Arg  any
}

// To leads to nodes by name, or by their keys in the router's [Paths].
func To(nodes ...string) Next {
	next := make(Next, len(nodes))
	for i, name := range nodes {
		next[i].Node = name
	}
	return next
}

// Send starts one task of a node, whose only input is arg.
func Send(node string, arg any) Target {
	if arg == nil {
		arg = json.RawMessage("null")
	}
	return Target{node, arg}
}

// addTo encodes the targets.
func (n Next) addTo(update *pb.Update) error {
	for _, target := range n {
		if target.Arg == nil {
			update.Goto = append(update.Goto, target.Node)
			continue
		}
		arg, err := jsontext.Marshal(target.Arg)
		if err != nil {
			return fmt.Errorf("the argument of a Send to %q cannot be encoded: %w", target.Node, err)
		}
		update.Sends = append(update.Sends, &pb.Send{Node: target.Node, Arg: arg})
	}
	return nil
}

// encode resolves the update against the state that the node was given, which may be nil.
func (u Update) encode(typ *stateType, state any) (encoded *pb.Update, toParent bool, err error) {
	encoded = &pb.Update{}
	for _, change := range u {
		if change.next != nil {
			toParent = toParent || change.toParent
			err = change.next.addTo(encoded)
		} else {
			var write *pb.Write
			write, err = change.write(typ, state)
			encoded.Writes = append(encoded.Writes, write)
		}
		if err != nil {
			return nil, false, Permanent(err)
		}
	}
	return encoded, toParent, nil
}

func (c Change) write(typ *stateType, state any) (*pb.Write, error) {
	var target *channel
	if c.field == nil {
		target = typ.channel(c.key)
		if target == nil {
			target = &channel{name: c.key}
		}
	} else {
		field := reflect.ValueOf(c.field)
		if state != nil {
			target = typ.locate(state, field)
		}
		if target == nil {
			target = locateInBlanks(field)
		}
		if target == nil {
			return nil, fmt.Errorf("an update sets a %s that is no channel; "+
				"pass the address of a top-level field of the node's state, or of graph.Fields", field.Type().Elem())
		}
	}
	reduced := target.reducer != "" && target.reducer != "overwrite"
	encode := jsontext.Marshal
	if reduced {
		encode = encodeNilAsEmpty
	}
	text, err := encode(c.value)
	if err != nil {
		return nil, fmt.Errorf("the write to %q cannot be encoded: %w", target.name, err)
	}
	if c.overwrite && reduced {
		text = reduce.Overwrite(text)
	}
	return &pb.Write{Channel: target.name, Value: text}, nil
}

// MarshalJSON gives the writes as an object keyed by channel, so that a client can send an
// Update as input.
func (u Update) MarshalJSON() ([]byte, error) {
	encoded, _, err := u.encode(&stateType{}, nil)
	if err != nil {
		return nil, err
	}
	if len(encoded.GetWrites()) < len(u) {
		return nil, errors.New("a command cannot be sent as an update")
	}
	var members []jsontext.Member
	for _, w := range encoded.GetWrites() {
		if slices.ContainsFunc(members, func(m jsontext.Member) bool { return m.Key == w.GetChannel() }) {
			return nil, fmt.Errorf("the update sets %q twice", w.GetChannel())
		}
		members = append(members, jsontext.Member{Key: w.GetChannel(), Value: w.GetValue()})
	}
	return jsontext.Object(members...), nil
}
