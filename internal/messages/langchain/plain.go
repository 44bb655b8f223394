package langchain

import (
	"regexp"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// The marks of an object whose class shows clients something other than its fields.
const (
	// hideKey lists the fields to leave out.
	hideKey = "$hide"
	// showKey has members to add or replace.
	showKey = "$show"
	// asKey has a value to show in the whole object's place.
	asKey = "$as"
	// escapedKey has the object's own fields whose names start with "$".
	escapedKey = "$fields"
)

// Plain turns tagged values into the JSON that LangGraph's server gives for them. An object with
// a tag that is not known stays as it is.
func Plain(text []byte) []byte { return plain(jsontext.MendSurrogates(text)) }

func plain(text []byte) []byte {
	switch {
	case !mayHaveTags(text):
		return text
	case text[0] == '[':
		return eachItem(text, plain)
	case text[0] != '{':
		return text
	}
	members := object(jsontext.Members(text)).each(plain)
	if shown := untagged(members); shown != nil {
		return shown
	}
	return members.bytes()
}

// untagged takes an object whose members are plain. It returns nil unless that is a tagged value.
func untagged(members object) []byte {
	v := members.get("v")
	switch tag := members.text(tagKey); tag {
	case "message", "object", "exception", "overwrite", "item":
		if whole := members.get(asKey); whole != nil {
			return whole
		}
		if tag == "message" {
			return complete(shownFields(members)).bytes()
		}
		return shownFields(members).bytes()
	case "send":
		return send(members)
	case "empty", "secret", "float": // JSON has no NaN or infinity
		return []byte("null")
	case "map":
		return fromPairs(v)
	case "tuple":
		return tuple(members.get("names"), v)
	case "timedelta":
		return seconds(v)
	case "decimal":
		return decimal(v)
	case "enum", "set", "frozenset", "deque", "datetime", "date", "time", "timezone", "zone", "uuid", "bytes",
		"bytearray", "path", "url", "ip", "pattern", "numpy":
		return v
	}
	return nil
}

func shownFields(members object) object {
	fields := members.without(tagKey, "$c", "$unset", hideKey, showKey, escapedKey)
	fields = fields.withAll(members.get(escapedKey))
	for _, name := range gjson.ParseBytes(members.get(hideKey)).Array() {
		fields = fields.without(name.Str)
	}
	return fields.withAll(members.get(showKey))
}

func send(members object) []byte {
	node, arg := members.get("node"), members.get("arg")
	if node == nil || arg == nil {
		return nil
	}
	return object{{Key: "node", Value: node}, {Key: "args", Value: arg}}.bytes()
}

// tuple makes an object of a tuple that has names.
func tuple(names, items []byte) []byte {
	if !startsWith(names, '[') || !startsWith(items, '[') {
		return items
	}
	keys, values := jsontext.Items(names), jsontext.Items(items)
	members := make(object, min(len(keys), len(values)))
	for i := range members {
		members[i].Key, _ = jsontext.Unquote(keys[i])
		members[i].Value = values[i]
	}
	return members.bytes()
}

// seconds takes a list of days, seconds and microseconds.
func seconds(list []byte) []byte {
	parts := gjson.ParseBytes(list).Array()
	if len(parts) != 3 {
		return nil
	}
	return strconv.AppendFloat(nil, parts[0].Num*86400+parts[1].Num+parts[2].Num/1e6, 'f', -1, 64)
}

var number = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)

// decimal gives a number with all of its digits.
func decimal(quoted []byte) []byte {
	digits, isString := jsontext.Unquote(quoted)
	switch {
	case !isString:
		return nil
	case number.MatchString(digits):
		return []byte(digits)
	}
	return []byte("null")
}

// fromPairs uses the JSON of a key that is not a string as its name.
func fromPairs(pairs []byte) []byte {
	if !startsWith(pairs, '[') {
		return nil
	}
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
