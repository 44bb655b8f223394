package httpapi

import (
	"encoding/json"
	"slices"

	"github.com/stepmesh/stepmesh/internal/access/metafilter"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

const (
	maxPatternBytes = 64 << 10
	// maxPatternItems bounds the items in a pattern's lists, since each is looked for in a whole list.
	maxPatternItems = 100
)

// pattern is an object that a search looks for. Its zero value is in everything.
type pattern struct {
	text   dict
	wanted map[string]any
}

func (p *pattern) UnmarshalJSON(text []byte) error {
	if len(text) > maxPatternBytes {
		return invalid("a search's filter is %d bytes, over the limit of %d", len(text), maxPatternBytes)
	}
	if err := p.text.UnmarshalJSON(text); err != nil {
		return err
	}
	decoded, err := jsontext.Decode(text)
	if items := itemsIn(decoded); items > maxPatternItems {
		return invalid("a search's filter has %d items in its lists, over the limit of %d", items, maxPatternItems)
	}
	p.wanted, _ = decoded.(map[string]any)
	return err
}

func (pattern) JSONSchemaAlias() any { return dict{} }

func itemsIn(value any) (count int) {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			count += itemsIn(inner)
		}
	case []any:
		for _, inner := range value {
			count += 1 + itemsIn(inner)
		}
	}
	return count
}

func (p pattern) empty() bool { return len(p.wanted) == 0 }

// in reports whether an object has all that is in the pattern: its keys, at any depth, and its
// lists' items. Only the members that the pattern names are decoded.
func (p pattern) in(object []byte) bool {
	if p.empty() {
		return true
	}
	held := map[string]any{}
	for _, m := range jsontext.Members(object) {
		if _, named := p.wanted[m.Key]; named {
			held[m.Key], _ = jsontext.Decode(m.Value) // it is clean
		}
	}
	return contains(held, p.wanted)
}

func contains(value, filter any) bool {
	switch filter := filter.(type) {
	case map[string]any:
		held, isObject := value.(map[string]any)
		for key, wanted := range filter {
			if inner, has := held[key]; !has || !contains(inner, wanted) {
				return false
			}
		}
		return isObject
	case []any:
		held, isList := value.([]any)
		return isList && !slices.ContainsFunc(filter, func(wanted any) bool {
			return !slices.ContainsFunc(held, func(item any) bool { return contains(item, wanted) })
		})
	case json.Number:
		held, isNumber := value.(json.Number)
		return isNumber && metafilter.SameNumber(held, filter)
	}
	return value == filter
}
