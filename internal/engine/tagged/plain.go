package tagged

import (
	"regexp"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// ShowMessage gives the JSON of a message from its stored fields, which lack those that have their defaults.
type ShowMessage func(fields jsontext.Fields) []byte

// Plain turns tagged values into the JSON that LangGraph's server gives for them. An object with
// a tag that is not known stays as it is.
func Plain(text []byte, showMessage ShowMessage) []byte {
	if !MayOccurIn(text) {
		return text
	}
	plain := func(inner []byte) []byte { return Plain(inner, showMessage) }
	if jsontext.IsList(text) {
		return jsontext.MapItems(text, plain)
	}
	if !jsontext.IsObject(text) {
		return text
	}
	members := jsontext.Fields(jsontext.Members(text)).Map(plain)
	if shown := untagged(members, showMessage); shown != nil {
		return shown
	}
	return members.Bytes()
}

// untagged takes an object whose members are plain. It returns nil unless that is a tagged value.
func untagged(members jsontext.Fields, showMessage ShowMessage) []byte {
	tag, content := Read(members)
	switch tag {
	case "message", "object", "exception", "overwrite", "item":
		if whole := members.Get(asKey); whole != nil {
			return whole
		}
		if tag == "message" {
			return showMessage(shownFields(members))
		}
		return shownFields(members).Bytes()
	case "send":
		return send(members)
	case "empty", "secret", Float: // JSON has no NaN or infinity
		return []byte("null")
	case Map:
		return fromPairs(content)
	case Tuple:
		return tuple(members.Get("names"), content)
	case "timedelta":
		return seconds(content)
	case "decimal":
		return decimal(content)
	case Enum, "set", "frozenset", "deque", "datetime", "date", "time", "timezone", "zone", "uuid", "bytes",
		"bytearray", "path", "url", "ip", "pattern", "numpy":
		return content
	}
	return nil
}

func shownFields(members jsontext.Fields) jsontext.Fields {
	fields := members.Without(tagKey, classKey, unsetKey, hideKey, showKey, escapedKey)
	fields = fields.WithAll(members.Get(escapedKey))
	for _, name := range gjson.ParseBytes(members.Get(hideKey)).Array() {
		fields = fields.Without(name.Str)
	}
	return fields.WithAll(members.Get(showKey))
}

func send(members jsontext.Fields) []byte {
	node := members.Get("node")
	arg := members.Get("arg")
	if node == nil || arg == nil {
		return nil
	}
	return jsontext.Fields{{Key: "node", Value: node}, {Key: "args", Value: arg}}.Bytes()
}

// tuple makes an object of a tuple that has names.
func tuple(names, items []byte) []byte {
	if !jsontext.IsList(names) || !jsontext.IsList(items) {
		return items
	}
	keys := jsontext.Items(names)
	values := jsontext.Items(items)
	members := make(jsontext.Fields, min(len(keys), len(values)))
	for i := range members {
		members[i].Key, _ = jsontext.Unquote(keys[i])
		members[i].Value = values[i]
	}
	return members.Bytes()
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
	if !jsontext.IsList(pairs) {
		return nil
	}
	var members jsontext.Fields
	for key, value := range Pairs(pairs) {
		name, isString := jsontext.Unquote(key)
		if !isString {
			name = string(key)
		}
		members = append(members, jsontext.Member{Key: name, Value: value})
	}
	return members.Bytes()
}
