package yamlfile

import (
	"iter"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A password may start with a sign that means something in YAML. So no error here shows a value.
const quoteIt = "put the value in single quotes if it is text"

var startsWithSign = regexp.MustCompile("(^ *-|:) +[!&*@%`|>,]\\S")

var standardTags = []string{
	"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!binary", "!!map", "!!seq", "!!merge",
	"!!set", "!!omap", "!!pairs",
}

// checkSigns refuses text whose start YAML has taken for a tag or an anchor, and so has left out of the value.
func (f *File) checkSigns() error {
	aliased := map[*yaml.Node]bool{}
	for node := range nodesFrom(f.root) {
		aliased[node.Alias] = true
	}
	for node := range nodesFrom(f.root) {
		switch {
		case node.Style&yaml.TaggedStyle != 0 && !slices.Contains(standardTags, node.ShortTag()):
			return f.at(node, "a value that starts with ! is a tag, but this one is not known; %s", quoteIt)
		case node.Kind == yaml.ScalarNode && node.Style == 0 && node.Anchor != "" && !aliased[node]:
			return f.at(node, "a value that starts with & is an anchor, but no alias uses this one; %s", quoteIt)
		}
	}
	return nil
}

// nodesFrom gives a node and all inside it, as they are written. It follows no alias.
func nodesFrom(root *yaml.Node) iter.Seq[*yaml.Node] {
	return func(yield func(*yaml.Node) bool) {
		waiting := []*yaml.Node{root}
		for len(waiting) > 0 && yield(waiting[0]) {
			waiting = append(waiting[1:], waiting[0].Content...)
		}
	}
}
