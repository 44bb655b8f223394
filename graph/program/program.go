// Package program is the contract between an author's code and whatever hosts it. The graph package
// turns graphs, tasks and nodes into programs, and nodeworker runs them. Authors need not import it.
package program

import (
	"context"
	"iter"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Handler runs one task. It reports failures and panics in the result.
type Handler func(ctx context.Context, task *Task) *pb.TaskResult

// Graph is a graph's shape with its code.
type Graph struct {
	// Spec is what the host registers with the mesh.
	Spec *pb.GraphSpec
	// Run takes any task of that spec: a node, a router, a reducer or a called task.
	Run Handler
}

// Function is a node, a task or a tool that workers host by name.
type Function struct {
	Name string
	Pool string
	Kind pb.TaskKind
	// Tool is set on a tool.
	Tool *pb.ToolSpec
	// Slots, unless 0, limits how many of the worker's slots it may fill.
	Slots int
	// Run is nil if there is no code, as for a graph.RemoteTask.
	Run Handler
}

// Task is a task that the mesh has granted to a worker.
type Task struct {
	*pb.Task
	// ID is the task's id, and Worker the id of the worker that runs it.
	ID     string
	Worker string
	// Values is the task's state with deltas applied. Nil is an empty state.
	Values Values
	Host   Host
}

// Values is the state that a task sees.
type Values interface {
	// All gives the name and the compact JSON text of each channel that has a value. Neither the
	// host nor the task may change a text afterwards.
	All() iter.Seq2[string, []byte]
}

// Host is what a running task can ask of the mesh. It is safe for concurrent use.
type Host interface {
	// Emit sends an event. It blocks while too many events await their acknowledgement.
	Emit(ctx context.Context, mode pb.StreamMode, data []byte) error
	// Progress restarts the task's idle timeout.
	Progress()
	// Ask sends a request, and calls done with the reply, on a goroutine that must not block.
	// done is never called if the task is cancelled first.
	Ask(request *pb.Request, done func(*pb.Reply))
	// Idle gives up the task's slot until the returned function is called.
	Idle() (resume func())
}
