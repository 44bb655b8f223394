// Package draw shows a graph as text, as a Mermaid flowchart, or as an outline for a layout to place.
// Every worker links it, so whatever needs fonts or images belongs in package picture.
package draw

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type link struct {
	from, to, label string
	conditional     bool
}

// flow lists the nodes that edges can reach, with the exit last.
func flow(g *pb.GraphSpec) []*pb.NodeSpec {
	nodes := slices.DeleteFunc(slices.Clone(g.GetNodes()), (*pb.NodeSpec).GetCallable)
	return append(nodes, &pb.NodeSpec{Name: spec.End})
}

// links lists where a node leads. A router without a path map is shown as leading to every node
// that nothing else leads to, and to the exit.
func links(g *pb.GraphSpec, node *pb.NodeSpec) []link {
	var all []link
	from := node.GetName()
	for _, to := range node.GetEdges() {
		all = append(all, link{from: from, to: to})
	}
	for _, join := range g.GetJoins() {
		if slices.Contains(join.GetSources(), from) {
			all = append(all, link{from: from, to: join.GetTarget(), label: "join"})
		}
	}
	for _, d := range node.GetDestinations() {
		all = append(all, link{from: from, to: d.GetNode(), label: d.GetLabel(), conditional: true})
	}
	if node.GetOpenEnded() {
		for _, to := range unnamed(g) {
			all = append(all, link{from: from, to: to, label: "?", conditional: true})
		}
	}
	if len(all) == 0 && from != spec.End {
		all = append(all, link{from: from, to: spec.End})
	}
	return all
}

// unnamed lists the nodes that no edge, join or path map leads to, and then the exit.
func unnamed(g *pb.GraphSpec) (names []string) {
	named := map[string]bool{spec.Start: true}
	for _, join := range g.GetJoins() {
		named[join.GetTarget()] = true
	}
	for _, node := range g.GetNodes() {
		for _, to := range node.GetEdges() {
			named[to] = true
		}
		for _, d := range node.GetDestinations() {
			named[d.GetNode()] = true
		}
	}
	for _, node := range flow(g) {
		if name := node.GetName(); name == spec.End || !named[name] {
			names = append(names, name)
		}
	}
	return names
}

// caption is a node's name with its policies.
func caption(g *pb.GraphSpec, node *pb.NodeSpec) string {
	if notes := policies(g, node); notes != "" {
		return fmt.Sprintf("%s (%s)", Printable(node.GetName()), notes)
	}
	return Printable(node.GetName())
}

func policies(g *pb.GraphSpec, node *pb.NodeSpec) string {
	var notes []string
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	note(node.GetPool() != "", "pool "+Printable(node.GetPool()))
	note(node.GetDefer(), "deferred")
	note(pauses(g.GetInterruptBefore(), node), "pauses before")
	note(pauses(g.GetInterruptAfter(), node), "pauses after")
	return strings.Join(notes, ", ")
}

func pauses(breakpoints []string, node *pb.NodeSpec) bool {
	visible := node.GetName() != spec.Start && !node.GetHidden()
	return slices.Contains(breakpoints, node.GetName()) || visible && slices.Contains(breakpoints, spec.Everywhere)
}

// Printable returns a name as it is, or quoted if it has a character that cannot be shown.
func Printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

// Text lists each node with arrows to where it leads. A dotted arrow is conditional.
func Text(g *pb.GraphSpec) string {
	var out strings.Builder
	text(&out, g, "")
	return out.String()
}

func text(out *strings.Builder, g *pb.GraphSpec, indent string) {
	for _, node := range flow(g) {
		all := links(g, node)
		if len(all) == 0 {
			continue
		}
		fmt.Fprintf(out, "%s%s\n", indent, caption(g, node))
		if node.GetSubgraph() != nil {
			text(out, node.GetSubgraph(), indent+"  │   ")
		}
		for i, l := range all {
			branch := "├"
			arrow := "──▶"
			label := ""
			if i == len(all)-1 {
				branch = "└"
			}
			if l.conditional {
				arrow = "╌╌▶"
			}
			if l.label != "" {
				label = " [" + Printable(l.label) + "]"
			}
			fmt.Fprintf(out, "%s  %s%s %s%s\n", indent, branch, arrow, Printable(l.to), label)
		}
	}
}

// Mermaid draws a flowchart. Names appear only in labels, escaped.
func Mermaid(g *pb.GraphSpec) string {
	var out strings.Builder
	out.WriteString("flowchart TD\n")
	mermaid(&out, g, "n", "  ")
	return out.String()
}

func mermaid(out *strings.Builder, g *pb.GraphSpec, prefix, indent string) {
	ids := map[string]string{}
	for i, node := range flow(g) {
		id := prefix + strconv.Itoa(i)
		label := escape(caption(g, node))
		ids[node.GetName()] = id
		switch {
		case node.GetSubgraph() != nil:
			fmt.Fprintf(out, "%ssubgraph %s [\"%s\"]\n", indent, id, label)
			mermaid(out, node.GetSubgraph(), id+"_", indent+"  ")
			fmt.Fprintf(out, "%send\n", indent)
		case node.GetName() == spec.Start || node.GetName() == spec.End:
			fmt.Fprintf(out, "%s%s([\"%s\"])\n", indent, id, strings.Trim(node.GetName(), "_"))
		default:
			fmt.Fprintf(out, "%s%s[\"%s\"]\n", indent, id, label)
		}
	}
	for _, node := range flow(g) {
		for _, l := range links(g, node) {
			arrow := "-->"
			if l.conditional {
				arrow = "-.->"
			}
			if l.label != "" {
				arrow += `|"` + escape(l.label) + `"|`
			}
			fmt.Fprintf(out, "%s%s %s %s\n", indent, ids[l.from], arrow, cmp.Or(ids[l.to], ids[spec.End]))
		}
	}
}

// escape writes whatever Mermaid or Markdown could take for syntax as an entity code.
func escape(label string) string {
	var out strings.Builder
	runes := []rune(label)
	wordAt := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	for i, r := range runes {
		inWord := strings.ContainsRune("_-.", r) && wordAt(i-1) && wordAt(i+1)
		if wordAt(i) || inWord || strings.ContainsRune(" (),?", r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}
