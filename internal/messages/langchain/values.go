// Package langchain translates between the mesh's values and the plain JSON, with flat messages,
// that LangGraph's clients read. All text must be clean, as jsontext defines it.
package langchain

import (
	"bytes"
	"slices"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

const tagKey = "$t"

// mayHaveTags also finds a key that is written with escapes.
func mayHaveTags(text []byte) bool {
	return bytes.Contains(text, []byte(`"$t"`)) || bytes.Contains(text, []byte(`\u0024`)) || bytes.Contains(text, []byte(`\u0074`))
}

// object is a JSON object that keeps its keys' order.
type object []jsontext.Member

func (o object) get(key string) []byte {
	if i := slices.IndexFunc(o, func(m jsontext.Member) bool { return m.Key == key }); i >= 0 {
		return o[i].Value
	}
	return nil
}

func (o object) text(key string) string {
	text, _ := jsontext.Unquote(o.get(key))
	return text
}

func (o object) without(keys ...string) object {
	return slices.DeleteFunc(slices.Clone(o), func(m jsontext.Member) bool { return slices.Contains(keys, m.Key) })
}

func (o object) with(key string, value []byte) object {
	return append(o.without(key), jsontext.Member{Key: key, Value: value})
}

// withAll lays the members of another object over o's. Text that is no object adds nothing.
func (o object) withAll(other []byte) object {
	if !startsWith(other, '{') {
		return o
	}
	added := jsontext.Members(other)
	replaced := make(map[string]bool, len(added))
	for _, m := range added {
		replaced[m.Key] = true
	}
	kept := slices.DeleteFunc(slices.Clone(o), func(m jsontext.Member) bool { return replaced[m.Key] })
	return append(kept, added...)
}

func (o object) withDefault(key, value string) object {
	switch held := o.get(key); {
	case held == nil:
		return append(o, jsontext.Member{Key: key, Value: []byte(value)})
	case held[0] == 'n' && value != "null":
		return o.with(key, []byte(value))
	}
	return o
}

func (o object) bytes() []byte { return jsontext.Object(o...) }

func (o object) each(change func([]byte) []byte) object {
	for i := range o {
		o[i].Value = change(o[i].Value)
	}
	return o
}

func eachItem(list []byte, change func([]byte) []byte) []byte {
	items := jsontext.Items(list)
	for i := range items {
		items[i] = change(items[i])
	}
	return jsontext.List(items)
}

func startsWith(text []byte, first byte) bool { return len(text) > 0 && text[0] == first }

// Escape makes plain JSON mean the same to a reader of tagged values.
func Escape(text []byte) []byte { return escape(jsontext.MendSurrogates(text)) }

func escape(text []byte) []byte {
	switch {
	case !mayHaveTags(text):
		return text
	case text[0] == '[':
		return eachItem(text, escape)
	case text[0] != '{':
		return text
	}
	members := object(jsontext.Members(text)).each(escape)
	if members.get(tagKey) == nil {
		return members.bytes()
	}
	pairs := make([][]byte, len(members))
	for i, m := range members {
		pairs[i] = jsontext.List([][]byte{jsontext.Quote(m.Key), m.Value})
	}
	return slices.Concat([]byte(`{"$t":"map","v":`), jsontext.List(pairs), []byte("}"))
}
