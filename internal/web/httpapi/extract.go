package httpapi

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

const (
	maxExtracted = 10
	maxPathBytes = 1000
)

var (
	aliasForm = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)
	pathForm  = regexp.MustCompile(`^(values|metadata|config|interrupts)(\.[^.\[\]]+|\[-?\d+\])*$`)
	pathStep  = regexp.MustCompile(`[^.\[\]]+|\[-?\d+\]`)
)

// extraction holds paths into a thread by their aliases. A step of a path is a key, or an index in its brackets.
type extraction map[string][]string

func parseExtraction(given map[string]string) (extraction, error) {
	if len(given) > maxExtracted {
		return nil, invalid("extract may have at most %d paths", maxExtracted)
	}
	parsed := extraction{}
	for alias, path := range given {
		if len(alias) > maxPathBytes || !aliasForm.MatchString(alias) {
			return nil, invalid("a key of extract must be of letters, digits and underscores, not %.60q", alias)
		}
		if len(path) > maxPathBytes || !pathForm.MatchString(path) {
			return nil, invalid("a path of extract must be such as values.messages[-1].content, start with values, "+
				"metadata, config or interrupts, and have at most %d bytes; got %.60q", maxPathBytes, path)
		}
		parsed[alias] = pathStep.FindAllString(path, -1)
	}
	return parsed, nil
}

func (e extraction) readsState() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(e)), func(path []string) bool { return isOfState(path[0]) })
}

// from gives null for a path that leads nowhere, and nothing if there are no paths.
func (e extraction) from(t *thread) dict {
	if len(e) == 0 {
		return nil
	}
	roots := map[string]raw{"values": t.Values, "metadata": encode(t.Metadata), "interrupts": encode(t.Interrupts)}
	found := fields{}
	for alias, path := range e {
		value := roots[path[0]]
		for _, step := range path[1:] {
			value = stepInto(value, step)
		}
		found[alias] = value
	}
	return encode(found)
}

func stepInto(value raw, step string) raw {
	if step[0] != '[' {
		return dict(value).Get(step)
	}
	index, err := strconv.Atoi(strings.Trim(step, "[]"))
	items := jsontext.Items(value)
	if index < 0 {
		index += len(items)
	}
	if err != nil || index < 0 || index >= len(items) {
		return nil
	}
	return items[index]
}
