package middleware

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

// Todo is a step of the model's plan.
type Todo struct {
	Content string `json:"content"`
	// Status is "pending", "in_progress" or "completed".
	Status string `json:"status"`
}

// Todos is the key that [TodoList] keeps the plan in.
var Todos = agent.Key[[]Todo]{Name: "todos", Reducer: "overwrite"}

const (
	todoTool   = "write_todos"
	todoSchema = `{"type":"object","required":["todos"],"properties":{"todos":{"type":"array",` +
		`"items":{"type":"object","required":["content","status"],"properties":{"content":{"type":"string"},` +
		`"status":{"type":"string","enum":["pending","in_progress","completed"]}}}}}}`
	todoDescription = "Replace your to-do list. Give the whole list, and call this at most once in a reply."
	todoPrompt      = "For work of several steps, keep a plan with write_todos. " +
		"Mark a step in_progress when you start it, and completed as soon as it is done. Simple requests need no plan."
)

// TodoList gives the model the tool write_todos, to keep a plan with.
func TodoList() agent.Middleware {
	write := tool.New(todoTool, todoDescription, writeTodos)
	write.Schema = json.RawMessage(todoSchema)
	return agent.Middleware{
		Name: "TodoListMiddleware", Tools: []*tool.Tool{write}, Channels: []agent.Channel{Todos.Channel()},
		WrapModel: func(ctx context.Context, call agent.ModelCall, next agent.ModelHandler) (agent.Reply, error) {
			call.System = conversation.Paragraphs(call.System, todoPrompt)
			return next(ctx, call)
		},
	}
}

func writeTodos(ctx context.Context, in struct {
	Todos []Todo `json:"todos"`
}) (tool.Result, error) {
	messages, err := agent.Messages.Get(ctx)
	if err != nil {
		return tool.Result{}, err
	}
	otherTool := func(call graph.ToolCall) bool { return call.Name != todoTool }
	calls := slices.DeleteFunc(conversation.Pending(messages), otherTool)
	if len(calls) > 1 {
		return tool.Mistake("Error: %s was called %d times in one reply, and the list is unchanged. "+
			"Call it once, with the whole list.", todoTool, len(calls)), nil
	}
	list, err := jsontext.Marshal(in.Todos)
	if err != nil {
		return tool.Result{}, err
	}
	err = agent.Write(ctx, Todos.Set(in.Todos))
	return tool.Text("Updated todo list to " + string(list)), err
}
