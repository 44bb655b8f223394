package superstep

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/engine/value"
)

// Migrate returns c after one migration. changes is an object keyed by channel, and renamed gives nodes' new names by
// their old ones.
func Migrate(c *Checkpoint, changes []byte, renamed map[string]string) *Checkpoint {
	rename := func(node string) string { return cmp.Or(renamed[node], node) }
	renameAll := func(nodes []string) []string {
		var all []string
		for _, node := range nodes {
			all = append(all, rename(node))
		}
		slices.Sort(all)
		return slices.Compact(all)
	}
	next := *c
	next.Source = SourceMigration
	next.Values = Values{}
	maps.Copy(next.Values, c.Values)
	for _, m := range jsontext.Members(changes) {
		if old := c.Values[m.Key]; old == nil || !bytes.Equal(old.Bytes(), m.Value) {
			next.Values[m.Key] = value.New(m.Value).After(old)
		}
	}
	next.Next = renameAll(c.Next)
	next.LastNodes = renameAll(c.LastNodes)
	next.Sends = slices.Clone(c.Sends)
	for i, send := range c.Sends {
		next.Sends[i].Node = rename(send.Node)
	}
	next.Deferred = map[string]bool{}
	for node, released := range c.Deferred {
		next.Deferred[rename(node)] = released
	}
	next.Joins = map[string]Arrivals{}
	for key, arrivals := range c.Joins {
		next.Joins[spec.RenamedJoin(key, rename)] = Arrivals{
			Seen:     renameAll(arrivals.Seen),
			Released: arrivals.Released,
		}
	}
	return &next
}

// OnlyChannelsOf returns c without the values of channels that g lacks.
func OnlyChannelsOf(g *spec.Graph, c *Checkpoint) *Checkpoint {
	next := *c
	next.Values = maps.Clone(c.Values)
	maps.DeleteFunc(next.Values, func(name string, _ *value.Value) bool { return g.Channels[name] == nil })
	return &next
}
