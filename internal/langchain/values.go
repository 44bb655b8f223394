// Package langchain translates between the mesh's values and the plain JSON, with flat messages,
// that LangGraph's clients read. All text must be clean, as jsontext defines it.
package langchain

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/jsontext"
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

func (o object) withDefault(key, value string) object {
	if held := o.get(key); held == nil || held[0] == 'n' {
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
func Escape(text []byte) []byte {
	switch {
	case !mayHaveTags(text):
		return text
	case text[0] == '[':
		return eachItem(text, Escape)
	case text[0] != '{':
		return text
	}
	members := object(jsontext.Members(text)).each(Escape)
	if members.get(tagKey) == nil {
		return members.bytes()
	}
	pairs := make([][]byte, len(members))
	for i, m := range members {
		pairs[i] = jsontext.List([][]byte{jsontext.Quote(m.Key), m.Value})
	}
	return slices.Concat([]byte(`{"$t":"map","v":`), jsontext.List(pairs), []byte("}"))
}

// Plain turns tagged values into the JSON that LangGraph's server gives for them. An object with
// a tag that is not known stays as it is.
func Plain(text []byte) []byte {
	switch {
	case !mayHaveTags(text):
		return text
	case text[0] == '[':
		return eachItem(text, Plain)
	case text[0] != '{':
		return text
	}
	members := object(jsontext.Members(text)).each(Plain)
	switch v := members.get("v"); members.text(tagKey) {
	case "message":
		return complete(members.without(tagKey, "$c", "$unset")).bytes()
	case "object", "overwrite", "send":
		return members.without(tagKey, "$c", "$unset").bytes()
	case "empty", "float":
		return []byte("null") // JSON has no NaN or infinity
	case "map":
		if startsWith(v, '[') {
			return fromPairs(v)
		}
	case "timedelta":
		if parts := gjson.ParseBytes(v).Array(); len(parts) == 3 {
			return strconv.AppendFloat(nil, parts[0].Num*86400+parts[1].Num+parts[2].Num/1e6, 'f', -1, 64)
		}
	case "enum", "tuple", "set", "frozenset", "deque", "datetime", "date", "time", "uuid", "decimal", "bytes", "path", "url":
		if v != nil {
			return v
		}
	}
	return members.bytes()
}

// fromPairs uses the JSON of a key that is not a string as its name.
func fromPairs(pairs []byte) []byte {
	var members object
	for _, pair := range jsontext.Items(pairs) {
		if !startsWith(pair, '[') {
			continue
		}
		if parts := jsontext.Items(pair); len(parts) == 2 {
			key, isString := jsontext.Unquote(parts[0])
			if !isString {
				key = string(parts[0])
			}
			members = append(members, jsontext.Member{Key: key, Value: parts[1]})
		}
	}
	return members.bytes()
}
