package draw

import (
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Outline is what a picture shows, before it is laid out. console/src/picture/layout.ts reads it.
type Outline struct {
	Nodes []outlineNode `json:"nodes"`
	Links []outlineLink `json:"links"`
}

type outlineNode struct {
	Name  string `json:"name"`
	Label string `json:"label"`
	Note  string `json:"note"`
	// Terminal marks the entry and the exit.
	Terminal bool     `json:"terminal"`
	Inner    *Outline `json:"inner,omitempty"`
}

// outlineLink joins two nodes, given by their positions.
type outlineLink struct {
	From        int    `json:"from"`
	To          int    `json:"to"`
	Label       string `json:"label"`
	Conditional bool   `json:"conditional"`
}

// OutlineOf lists a graph's nodes and links, with those of its subgraphs.
func OutlineOf(g *pb.GraphSpec) *Outline {
	o := &Outline{Links: []outlineLink{}}
	nodes := flow(g)
	positions := map[string]int{}
	for i, node := range nodes {
		name := node.GetName()
		shown := outlineNode{
			Name:     name,
			Label:    Printable(name),
			Note:     policies(g, node),
			Terminal: slices.Contains([]string{spec.Start, spec.End}, name),
		}
		if shown.Terminal {
			shown.Label = strings.Trim(name, "_")
			shown.Note = ""
		}
		if node.GetSubgraph() != nil {
			shown.Inner = OutlineOf(node.GetSubgraph())
		}
		o.Nodes = append(o.Nodes, shown)
		positions[name] = i
	}
	for i, node := range nodes {
		for _, l := range links(g, node) {
			to, known := positions[l.to]
			if !known {
				to = positions[spec.End]
			}
			o.Links = append(o.Links, outlineLink{i, to, Printable(l.label), l.conditional})
		}
	}
	return o
}
