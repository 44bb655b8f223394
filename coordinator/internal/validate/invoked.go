package validate

import (
	"slices"

	"github.com/stepmesh/stepmesh/coordinator/internal/limits"
	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const maxAlias = 256

// Invoked checks a checkpoint that a worker has made of a graph, and gives it as the engine has it. reader spells out
// what it quotes.
func Invoked(
	g *spec.Graph, sent *pb.InvokedCheckpoint, reader *quote.Reader, parent *superstep.Checkpoint,
	allowed *limits.Limits,
) (*superstep.Checkpoint, error) {
	sources := []string{superstep.SourceInput, superstep.SourceLoop, superstep.SourceUpdate, superstep.SourceFork}
	if !slices.Contains(sources, sent.GetSource()) {
		return nil, fault.New(fault.InvalidArgument, "%.40q is no source of a checkpoint", sent.GetSource())
	}
	var check Checker
	check.Size("a checkpoint's alias", len(sent.GetAlias()), maxAlias)
	check.Update(&pb.Update{Writes: sent.GetValues()}, reader, allowed.MaxBytes)
	check.Update(&pb.Update{Writes: sent.GetInput(), Sends: sent.GetSends()}, reader, allowed.MaxBytes)
	if check.Err() != nil {
		return nil, check.Err()
	}
	c := &superstep.Checkpoint{
		Step:      sent.GetStep(),
		Source:    sent.GetSource(),
		Values:    superstep.Values{},
		HasInput:  sent.GetHasInput(),
		Input:     reduce.Writes(spec.Start, "", sent.GetInput()),
		Next:      slices.Compact(slices.Sorted(slices.Values(sent.GetNext()))),
		Sends:     superstep.SendsOf(sent.GetSends()),
		Joins:     map[string]superstep.Arrivals{},
		Deferred:  sent.GetDeferred(),
		LastNodes: parent.LastNodes,
	}
	for _, name := range sent.GetUnchanged() {
		if parent.Values[name] == nil {
			return nil, fault.New(fault.InvalidArgument, "channel %.300q had no value to keep", name)
		}
		c.Values[name] = parent.Values[name]
	}
	for _, w := range sent.GetValues() {
		c.Values[w.GetChannel()] = value.New(w.GetValue()).After(parent.Values[w.GetChannel()])
	}
	for _, progress := range sent.GetJoins() {
		seen := slices.Compact(slices.Sorted(slices.Values(progress.GetSeen())))
		c.Joins[spec.JoinKey(progress.GetJoin())] = superstep.Arrivals{Seen: seen, Released: progress.GetReleased()}
	}
	if named := superstep.Named(superstep.Plan(g, parent)); c.Source == superstep.SourceLoop && len(named) > 0 {
		c.LastNodes = named
	}
	return c, Checkpoint(g, c, allowed)
}
