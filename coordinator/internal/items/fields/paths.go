// Package fields picks the texts to embed out of an item's value. Its paths and its texts are
// LangGraph's, so an embedder is asked for what LangGraph would ask of it.
package fields

import (
	"fmt"
	"strconv"
	"strings"
)

// Whole is the path of the whole value.
const Whole = "$"

const (
	maxPaths     = 100
	maxPathBytes = 1000
)

// Check holds a list of paths to its limits. Any text is a path, though it may select nothing.
func Check(paths []string) error {
	if len(paths) > maxPaths {
		return fmt.Errorf("it has %d field paths, over the limit of %d", len(paths), maxPaths)
	}
	for _, path := range paths {
		if len(path) > maxPathBytes {
			return fmt.Errorf("it has a field path of %d bytes, over the limit of %d", len(path), maxPathBytes)
		}
	}
	return nil
}

// Texts gives the distinct texts that paths select in clean JSON, which may have tagged values.
// fits is false if they come to more than maxBytes, with repeats.
func Texts(stored []byte, paths []string, maxBytes int) (texts []string, fits bool) {
	root := &value{stored: stored}
	seen := map[string]bool{}
	for _, path := range paths {
		isWhole := path == Whole || path == ""
		selected := []*value{root}
		if !isWhole {
			selected = selectAll(root, steps(path))
		}
		for _, v := range selected {
			text, has := v.text()
			if isWhole && !v.isDict() {
				text = v.dump()
				has = true
			}
			maxBytes -= len(text)
			if maxBytes < 0 {
				return nil, false
			}
			if has && !seen[text] {
				seen[text] = true
				texts = append(texts, text)
			}
		}
	}
	return texts, true
}

var closers = map[byte]byte{'[': ']', '{': '}'}

// steps cuts a path into names, and groups in their brackets or braces.
func steps(path string) []string {
	var all []string
	for path != "" {
		end := strings.IndexAny(path, ".[{")
		switch {
		case end < 0:
			end = len(path)
		case path[0] == '.':
			path = path[1:]
			continue
		case end == 0:
			end = groupEnd(path)
		}
		all = append(all, path[:end])
		path = path[end:]
	}
	return all
}

// groupEnd is the length of the group that path starts with. One that is not closed takes the rest.
func groupEnd(path string) int {
	depth := 0
	for i := range len(path) {
		switch path[i] {
		case path[0]:
			depth++
		case closers[path[0]]:
			depth--
		}
		if depth == 0 {
			return i + 1
		}
	}
	return len(path)
}

// inside gives what a step has between opener and its closer.
func inside(step string, opener byte) (string, bool) {
	if len(step) < 2 || step[0] != opener || step[len(step)-1] != closers[opener] {
		return "", false
	}
	return step[1 : len(step)-1], true
}

func selectAll(root *value, path []string) []*value {
	selected := []*value{root}
	for _, step := range path {
		choices, isChoice := inside(step, '{')
		var next []*value
		for _, v := range selected {
			if isChoice {
				next = append(next, choose(v, choices)...)
			} else {
				next = append(next, follow(v, step)...)
			}
		}
		// LangGraph ignores whatever comes after braces.
		if isChoice {
			return next
		}
		selected = next
	}
	return selected
}

// follow takes a name, a wildcard or a position in a list.
func follow(v *value, step string) []*value {
	position, isPosition := inside(step, '[')
	switch {
	case step == "*" && v.isDict():
		return v.children
	case step == "*" || isPosition && position == "*":
		return v.elements()
	case isPosition:
		return pick(v.elements(), position)
	}
	if member := v.member(step); member != nil {
		return []*value{member}
	}
	return nil
}

func pick(elements []*value, position string) []*value {
	i, err := strconv.Atoi(strings.TrimSpace(position))
	if i < 0 {
		i += len(elements)
	}
	if err != nil || i < 0 || i >= len(elements) {
		return nil
	}
	return elements[i : i+1]
}

// choose follows each of the paths in braces. In those, every step is a name.
func choose(v *value, choices string) []*value {
	if !v.isDict() {
		return nil
	}
	var chosen []*value
	for choice := range strings.SplitSeq(choices, ",") {
		names := steps(strings.TrimSpace(choice))
		at := v
		for _, name := range names {
			at = at.member(name)
			if at == nil {
				break
			}
		}
		if at != nil && len(names) > 0 {
			chosen = append(chosen, at)
		}
	}
	return chosen
}
