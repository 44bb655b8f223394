// Package program is the seam between an author's typed code and the worker that runs it.
package program

import (
	"context"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Handler runs one task. It reports failures and panics in the result.
type Handler func(ctx context.Context, task *Task) *pb.TaskResult

// Graph is a compiled graph with its code.
type Graph struct {
	Spec *spec.Graph
	Run  Handler
}

// Function is a node, a task or a tool that workers host by name.
type Function struct {
	Name, Pool string
	Kind       pb.TaskKind
	// Tool is set on a tool.
	Tool *pb.ToolSpec
	// Slots, unless 0, limits how many of the worker's slots it may fill.
	Slots int
	Run   Handler
}

// Task is a granted task.
type Task struct {
	*pb.Task
	ID     string
	Worker string
	// Values is the task's state with deltas applied.
	Values superstep.Values
	Host   Host
}

// Host is what a running task can ask of the mesh. It is safe for concurrent use.
type Host interface {
	// Emit blocks while too many events await their acknowledgement.
	Emit(ctx context.Context, mode pb.StreamMode, data []byte) error
	Progress()
	// Ask sends a request, and calls done with the reply, on a goroutine that must not block.
	// done is never called if the task is cancelled first.
	Ask(request *pb.Request, done func(*pb.Reply))
	// Idle gives up the task's slot until the returned function is called.
	Idle() (resume func())
}

// Asker sends a request and waits for its reply. An error reply comes back as an error.
type Asker interface {
	Ask(ctx context.Context, request *pb.Request) (*pb.Reply, error)
}

type askerKey struct{}

// WithAsker returns a context that reaches the mesh through asker.
func WithAsker(ctx context.Context, asker Asker) context.Context {
	return context.WithValue(ctx, askerKey{}, asker)
}

// AskerOf returns the context's Asker, or nil.
func AskerOf(ctx context.Context) Asker {
	asker, _ := ctx.Value(askerKey{}).(Asker)
	return asker
}

type userKey struct{}

// WithUser returns a context for code that acts for an end user, who may be nil.
func WithUser(ctx context.Context, user *pb.User) context.Context {
	if user == nil {
		return ctx
	}
	return context.WithValue(ctx, userKey{}, user)
}

// UserOf returns the context's user, or nil.
func UserOf(ctx context.Context) *pb.User {
	user, _ := ctx.Value(userKey{}).(*pb.User)
	return user
}
