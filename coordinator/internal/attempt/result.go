package attempt

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/resume"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// resultsPerStep is how many times the size limit a superstep's results may come to, since they are all in memory
// until it is merged.
const resultsPerStep = 8

// Results is a set of the kinds of result. Any task may also fail, or be suspended.
type Results uint

// The kinds of result.
const (
	Update Results = 1 << iota
	UpdateToParent
	Value
	// ToolResult is a Value in the form that ToolSpec describes.
	ToolResult
	Interrupt
	Shape
)

// Check checks that a worker's result is of an allowed kind and holds JSON, which it compacts. It spells out what the
// result quotes from the state. held is the size of the superstep's other results. Check returns the size to add to
// that.
func (p *Place) Check(result *pb.TaskResult, allowed Results, held, maxBytes int) (size int, err error) {
	if result.GetFailure() != nil {
		return 0, nil
	}
	var check validate.Checker
	check.Size("its result", result.SizeVT(), maxBytes)
	reader := p.Reader()
	if quoted := result.GetPieces(); quoted != nil {
		text, err := reader.Text(quoted.GetPieces())
		result.Kind = &pb.TaskResult_Value{Value: check.Spelled("its result", text, err, maxBytes)}
	}
	if !suits(result, allowed) {
		return 0, fault.New(fault.NodeFailed,
			"its worker sent a result of the wrong kind; only a running node can interrupt, with an id")
	}
	switch kind := result.GetKind().(type) {
	case *pb.TaskResult_Value:
		check.Required("its result", &kind.Value)
		if check.Err() == nil && allowed&ToolResult != 0 {
			check.Add(checkToolResult(kind.Value))
		}
	case *pb.TaskResult_Interrupted:
		for _, interrupt := range kind.Interrupted.GetInterrupts() {
			check.Required("an interrupt's value", &interrupt.Value)
			check.QuestionTimeout(interrupt.GetTimeout())
			check.Add(resume.CheckDefault(interrupt))
		}
	case *pb.TaskResult_Update:
		check.Update(kind.Update, reader, maxBytes)
	case *pb.TaskResult_Parent:
		check.Update(kind.Parent, reader, maxBytes)
	}
	size = result.SizeVT()
	check.Size("the total of the superstep's results", held+size, resultsPerStep*maxBytes)
	if check.Err() != nil {
		return 0, check.Err()
	}
	return size, nil
}

// Reader reads texts that quote the state here.
func (p *Place) Reader() *quote.Reader { return &quote.Reader{State: p.text} }

// text gives a channel's value as a task here has it, or nil.
func (p *Place) text(channel string) []byte {
	if v := superstep.Read(p.Graph.Channels[channel], p.State.Values); v != nil {
		return v.Bytes()
	}
	return nil
}

func checkToolResult(text []byte) error {
	content := gjson.GetBytes(text, "content")
	if text[0] == '{' && (content.Type == gjson.String || content.IsArray()) {
		return nil
	}
	return fault.New(fault.NodeFailed, `its result is not an object with a string or a list as its "content"`)
}

func suits(result *pb.TaskResult, allowed Results) bool {
	switch kind := result.GetKind().(type) {
	case *pb.TaskResult_SuspendedUntil:
		return true
	case *pb.TaskResult_Update:
		return allowed&Update != 0 && kind.Update != nil
	case *pb.TaskResult_Parent:
		return allowed&UpdateToParent != 0 && kind.Parent != nil
	case *pb.TaskResult_Value:
		return allowed&(Value|ToolResult) != 0
	case *pb.TaskResult_Shape:
		return allowed&Shape != 0
	case *pb.TaskResult_Interrupted:
		lacksID := func(interrupt *pb.Interrupt) bool { return interrupt.GetId() == "" }
		return allowed&Interrupt != 0 && !slices.ContainsFunc(kind.Interrupted.GetInterrupts(), lacksID)
	}
	return false
}

// Refused is the error of a task whose result was not taken. Another attempt would give the same.
func Refused(cause error) *pb.Error {
	detail := fault.Of(cause)
	detail.Permanent = true
	return detail
}

// PolicyOf is the position of the retry policy that a worker has matched to its failure.
func PolicyOf(failure *pb.Failure) int {
	if failure.RetryPolicy == nil {
		return NoPolicy
	}
	return int(failure.GetRetryPolicy())
}

// Routed adds what a node's routers sent back to the result that they were given.
func Routed(given *superstep.Result, node, taskID string, update *pb.Update) *superstep.Result {
	result := &superstep.Result{
		Writes: reduce.Writes(node, taskID, update.GetWrites()),
		Goto:   slices.Concat(given.Goto, update.GetGoto()),
		Sends:  slices.Concat(given.Sends, superstep.SendsOf(update.GetSends())),
	}
	if len(result.Writes) == 0 {
		result.Writes = given.Writes
	}
	return result
}
