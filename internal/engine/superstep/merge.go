package superstep

import (
	"errors"
	"fmt"
	"maps"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/value"
)

// Reduction is a merge that a worker must do.
type Reduction struct {
	Channel string
	// Old is nil if the channel is absent.
	Old    *value.Value
	Writes []reduce.Write
}

// Merged is the state after a set of writes.
type Merged struct {
	Values Values
	// Wrote lists the channels that were written, in order of first write.
	Wrote    []string
	Warnings []string
	// Needs lists the reductions that were missing. Their channels are unchanged in Values: have
	// workers do them, then call again with their results.
	Needs []Reduction
}

// Merge reduces the writes of results, which may hold nil for unfinished tasks, into values.
// reduced holds what workers made of earlier Needs.
func Merge(g *spec.Graph, values Values, results []*Result, reduced Values) (Merged, error) {
	m := Merged{Values: values}
	writes := map[string][]reduce.Write{}
	for _, result := range results {
		if result == nil {
			continue
		}
		for _, w := range result.Writes {
			if g.Channels[w.Channel] == nil {
				m.Warnings = append(m.Warnings, fmt.Sprintf(
					"%q wrote %q, which is no channel of the state; the write was dropped", w.Node, w.Channel))
				continue
			}
			if writes[w.Channel] == nil {
				m.Wrote = append(m.Wrote, w.Channel)
			}
			writes[w.Channel] = append(writes[w.Channel], w)
		}
	}
	if len(m.Wrote) == 0 {
		return m, nil
	}
	m.Values = make(Values, len(values)+len(m.Wrote))
	maps.Copy(m.Values, values)
	for _, name := range m.Wrote {
		if done := reduced[name]; done != nil {
			m.Values[name] = nearestToInput(done, writes[name])
			continue
		}
		old := Read(g.Channels[name], values)
		next, err := reduce.Apply(g.Channels[name], old, writes[name])
		switch {
		case errors.Is(err, reduce.ErrNeedsWorker):
			m.Needs = append(m.Needs, Reduction{name, old, writes[name]})
		case err != nil:
			return Merged{}, err
		default:
			m.Values[name] = nearestToInput(next, writes[name])
		}
	}
	return m, nil
}

// nearestToInput lets a value build on a write that is stored already, as a graph's input is.
func nearestToInput(v *value.Value, writes []reduce.Write) *value.Value {
	return v.Nearest(writes[len(writes)-1].Value)
}
