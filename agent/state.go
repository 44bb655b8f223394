package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// State is an agent's input and output, for a client. Embed it to read further keys.
type State struct {
	Messages []graph.Message `json:"messages" reducer:"messages"`
	// StructuredResponse is the answer that Config.Response asked for, or empty or null.
	StructuredResponse json.RawMessage `json:"structured_response,omitempty"`
}

// Ask is the input that adds one message from the user.
func Ask(text string) State { return State{Messages: []graph.Message{User(text)}} }

// Text returns the text of the last message.
func (s State) Text() string {
	if len(s.Messages) == 0 {
		return ""
	}
	return s.Messages[len(s.Messages)-1].Text()
}

// Key is a typed key of an agent's state. Declare it in Config.Channels or Middleware.Channels.
type Key[T any] struct {
	Name string
	// Reducer is one of the built-in reducers, or empty. Under "merge", a null removes its key.
	Reducer string
	// Private keeps the key out of input, output, state reads and events.
	Private bool
}

// The keys that agents have of their own.
var (
	Messages           = Key[[]graph.Message]{Name: "messages", Reducer: "messages"}
	StructuredResponse = Key[json.RawMessage]{Name: "structured_response", Reducer: "overwrite"}
)

// Channel is the declaration of a [Key].
type Channel struct {
	Name, Reducer string
	Private       bool
	holding       graph.ChannelOption
}

// Channel declares the key.
func (k Key[T]) Channel() Channel { return Channel{k.Name, k.Reducer, k.Private, graph.Holding[T]()} }

// Get returns a copy of the key's value as the superstep began, or a zero T if it has none. It
// needs the context of a hook, a wrapper, an approval rule or a local tool.
func (k Key[T]) Get(ctx context.Context) (value T, err error) {
	s, err := taskStateOf(ctx)
	if err != nil {
		return value, err
	}
	return k.from(s.values)
}

func (k Key[T]) from(state values) (value T, err error) {
	if text := state[k.Name]; len(text) > 0 {
		if err := json.Unmarshal(text, &value); err != nil {
			return value, graph.Permanent(fmt.Errorf("key %q does not fit: %w", k.Name, err))
		}
	}
	return value, nil
}

// Set writes a value through the key's reducer. Return it from a hook, or pass it to [Write].
func (k Key[T]) Set(value T) graph.Change { return graph.SetKey(k.Name, value) }

// Append writes messages to the conversation.
func Append(messages ...graph.Message) graph.Change { return Messages.Set(messages) }

// Write adds changes to the update of the running task, from a local tool or a wrapper. Those of
// a tool are dropped if it returns an error.
func Write(ctx context.Context, changes ...graph.Change) error {
	s, err := taskStateOf(ctx)
	if err != nil {
		return err
	}
	s.write(changes...)
	return nil
}

// values is the state, whose keys are known only once the middleware is.
type values map[string]json.RawMessage

// messages decodes the conversation.
func (v values) messages() ([]graph.Message, error) {
	return v.messagesBackTo(func(graph.Message) bool { return false })
}

// latestReply decodes the model's last message and those after it, which is quick however long the conversation is.
func (v values) latestReply() ([]graph.Message, error) {
	return v.messagesBackTo(func(m graph.Message) bool { return m.Role == RoleAssistant })
}

func (v values) messagesBackTo(isFirst func(graph.Message) bool) ([]graph.Message, error) {
	texts := jsontext.Items(v[Messages.Name])
	messages := make([]graph.Message, len(texts))
	for i, text := range slices.Backward(texts) {
		if err := messages[i].UnmarshalJSON(text); err != nil {
			return nil, graph.Permanent(fmt.Errorf("key %q does not fit: %w", Messages.Name, err))
		}
		if isFirst(messages[i]) {
			return messages[i:], nil
		}
	}
	return messages, nil
}

// taskState is what code inside one of the agent's tasks reads and writes.
type taskState struct {
	values values

	mu     sync.Mutex
	update graph.Update
}

type taskStateKey struct{}

func withTaskState(ctx context.Context, state values) (context.Context, *taskState) {
	s := &taskState{values: state}
	return context.WithValue(ctx, taskStateKey{}, s), s
}

func taskStateOf(ctx context.Context) (*taskState, error) {
	if s, ok := ctx.Value(taskStateKey{}).(*taskState); ok {
		return s, nil
	}
	err := errors.New("an agent's state needs the context of one of its hooks, wrappers or local tools")
	return nil, graph.Permanent(err)
}

func (s *taskState) write(changes ...graph.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.update = append(s.update, changes...)
}

// written returns all that was written, with the last changes added.
func (s *taskState) written(last ...graph.Change) graph.Update {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append(append(graph.Update{}, s.update...), last...)
}
