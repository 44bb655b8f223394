// Package reduce holds the built-in reducers. Coordinators merge with them, and workers use them
// to show a router its own node's writes.
package reduce

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Write is one value for one channel.
type Write struct {
	Channel string
	Value   *value.Value
	// Node is the writer, for errors.
	Node string
	// Seed is unique to the write. New messages get their ids from it, so that everyone who
	// merges the write gives them the same ones.
	Seed string
}

// Writes wraps the writes of a task. Their values must be clean JSON.
func Writes(node, taskID string, raw []*pb.Write) []Write {
	writes := make([]Write, len(raw))
	for i, w := range raw {
		writes[i] = Write{w.GetChannel(), value.New(w.GetValue()), node, Seed(taskID, i)}
	}
	return writes
}

// Seed is the seed of a task's write at a position.
func Seed(taskID string, position int) string { return taskID + "/" + strconv.Itoa(position) }

// ErrNeedsWorker means that only the author's own function can merge the writes.
var ErrNeedsWorker = errors.New("the channel's reducer runs on a worker")

// Apply merges one superstep's writes to a channel, in order, into old, which is nil if absent.
func Apply(channel *pb.ChannelSpec, old *value.Value, writes []Write) (*value.Value, error) {
	switch channel.GetReducer() {
	case pb.Reducer_REDUCER_UNSPECIFIED:
		if len(writes) > 1 {
			return nil, conflict(writes[0], writes[1], "wrote",
				"give the channel a reducer, such as append, or let one node write it")
		}
		return writes[0].Value.After(old), nil
	case pb.Reducer_REDUCER_OVERWRITE:
		return writes[len(writes)-1].Value.After(old), nil
	}
	var winner *Write
	for _, w := range writes {
		if text := overwritten(w.Value); text != nil {
			if winner != nil {
				return nil, conflict(*winner, w, "overwrote", "let one node overwrite it")
			}
			w.Value = value.New(text)
			w.Value = Identified(channel, w)
			winner = &w
		}
	}
	if winner != nil {
		return winner.Value.After(old), nil
	}
	switch channel.GetReducer() {
	case pb.Reducer_REDUCER_APPEND:
		return appendItems(old, writes)
	case pb.Reducer_REDUCER_SUM:
		return foldNumbers(old, writes, "sum", add)
	case pb.Reducer_REDUCER_MAX:
		return foldNumbers(old, writes, "max", larger)
	case pb.Reducer_REDUCER_MERGE:
		if channel.GetEagerRemoval() {
			return mergeKeysOrRemove(old, writes)
		}
		return mergeKeys(old, writes)
	case pb.Reducer_REDUCER_MESSAGES:
		return mergeMessages(old, writes, channel.GetEagerRemoval())
	}
	if old == nil && len(writes) == 1 {
		return writes[0].Value, nil
	}
	return nil, ErrNeedsWorker
}

const overwriteMark = "__overwrite__"

// Overwrite is the write that sets a channel to text, past its reducer.
func Overwrite(text []byte) []byte {
	return jsontext.Object(jsontext.Member{Key: overwriteMark, Value: text})
}

// Overwritten returns the value in either of LangGraph's two forms of an overwrite, or nil.
func Overwritten(write []byte) []byte {
	// The mark is all ASCII letters and underscores, whose escapes start like this.
	if write[0] != '{' || !bytes.Contains(write, []byte(overwriteMark)) && !bytes.Contains(write, []byte(`\u00`)) {
		return nil
	}
	members := jsontext.Members(write)
	if len(members) == 1 && members[0].Key == overwriteMark {
		return members[0].Value
	}
	if kind, _ := jsontext.Unquote(jsontext.Find(members, "type")); kind == overwriteMark {
		return jsontext.Find(members, "value")
	}
	return nil
}

func overwritten(write *value.Value) []byte {
	if write.First() != '{' {
		return nil
	}
	return Overwritten(write.Bytes())
}

func conflict(first, second Write, verb, fix string) error {
	return fault.New(fault.InvalidUpdate, "%q and %q both %s channel %q in one superstep; %s",
		first.Node, second.Node, verb, first.Channel, fix).InNode(second.Node).InChannel(first.Channel)
}

func rejected(w Write, format string, args ...any) error {
	return fault.New(fault.ReducerFailed, "channel %q rejected a write from %q: %s",
		w.Channel, w.Node, fmt.Sprintf(format, args...)).InNode(w.Node).InChannel(w.Channel)
}
