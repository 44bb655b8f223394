package attempt

import (
	"cmp"
	"fmt"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const maxErrorText = 16 << 10

// Bounded copies a worker's error, with each of its texts cut to a size that can be stored and shown.
func Bounded(cause *pb.Error) *pb.Error {
	cut := func(text string) string { return fault.Text(text[:min(len(text), maxErrorText)]) }
	return &pb.Error{
		Code:          cmp.Or(cause.GetCode(), fault.NodeFailed),
		Message:       cut(cause.GetMessage()),
		PublicMessage: cut(cause.GetPublicMessage()),
		Channel:       cut(cause.GetChannel()),
		Type:          cut(cause.GetType()),
		Trace:         cut(cause.GetTrace()),
		Permanent:     cause.GetPermanent(),
	}
}

// Blame words an error for the run's caller. subject says what failed, as in `tool "search"`, and node is its name.
func Blame(subject, node string, record *recordpb.Task, cause *pb.Error) *pb.Error {
	blamed := Bounded(cause)
	blamed.Node = node
	attempts := ""
	if record.GetFailures() > 0 {
		attempts = fmt.Sprintf(" after %d attempts", Number(record))
	}
	blamed.Message = fmt.Sprintf("%s failed%s: %s", subject, attempts, blamed.GetMessage())
	return blamed
}

// BlameNode is Blame for a node of a graph.
func BlameNode(g *spec.Graph, node string, record *recordpb.Task, cause *pb.Error) *pb.Error {
	return Blame(fmt.Sprintf("node %q of graph %q", node, g.Spec.GetName()), node, record, cause)
}

// ErrUnknownRequest is the reply to a request of a kind that only a later release has.
var ErrUnknownRequest = fault.New(fault.InvalidArgument, "the coordinator does not know this kind of request")
