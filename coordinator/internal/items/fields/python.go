package fields

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
)

// text is what is embedded for a value at the end of a path: Python's str of a scalar, and the dump
// of a list or a dict. Null and opaque values have none.
func (v *value) text() (string, bool) {
	switch v.open() {
	case list, dict:
		return v.dump(), true
	case tuple, opaque:
		return "", false
	case nonFinite:
		return unquote(v.literal), true
	default:
	}
	switch v.literal[0] {
	case '"':
		return unquote(v.literal), true
	case 't':
		return "True", true
	case 'f':
		return "False", true
	case 'n':
		return "", false
	}
	return number(v.literal), true
}

func unquote(literal []byte) string {
	text, _ := jsontext.Unquote(literal)
	return strings.ToValidUTF8(text, "\uFFFD")
}

// dump is Python's json.dumps(value, sort_keys=True, ensure_ascii=False). Where that would fail on
// a type, this has the JSON that the HTTP API shows for it.
func (v *value) dump() string {
	var out strings.Builder
	v.dumpTo(&out)
	return out.String()
}

var nonFiniteNames = map[string]string{"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}

func (v *value) dumpTo(out *strings.Builder) {
	switch v.open() {
	case list, tuple:
		out.WriteByte('[')
		dumpParts(out, v.children)
		out.WriteByte(']')
	case dict:
		out.WriteByte('{')
		dumpParts(out, slices.SortedStableFunc(slices.Values(v.children), byKey))
		out.WriteByte('}')
	case opaque:
		resolved := &value{stored: langchain.Plain(v.stored), plain: true}
		resolved.dumpTo(out)
	case nonFinite:
		out.WriteString(cmp.Or(nonFiniteNames[unquote(v.literal)], "NaN"))
	default:
		out.WriteString(dumpScalar(v.literal))
	}
}

func dumpParts(out *strings.Builder, parts []*value) {
	for i, part := range parts {
		if i > 0 {
			out.WriteString(", ")
		}
		if part.key != nil {
			out.WriteString(dumpKey(part.key))
			out.WriteString(": ")
		}
		part.dumpTo(out)
	}
}

func dumpKey(key []byte) string {
	text := (&value{stored: key}).dump()
	if text[0] == '"' {
		return text
	}
	return quote(text)
}

func byKey(a, b *value) int {
	x := gjson.ParseBytes(a.key)
	y := gjson.ParseBytes(b.key)
	return cmp.Or(cmp.Compare(x.Num, y.Num), cmp.Compare(x.Str, y.Str))
}

func dumpScalar(literal []byte) string {
	switch literal[0] {
	case '"':
		return quote(unquote(literal))
	case 't', 'f', 'n':
		return string(literal)
	}
	text := number(literal)
	return cmp.Or(nonFiniteNames[text], text)
}

var escapes = map[byte]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`, '\b': `\b`, '\f': `\f`}

func quote(text string) string {
	quoted := append(make([]byte, 0, len(text)+2), '"')
	for _, c := range []byte(text) {
		switch {
		case c >= ' ' && c != '"' && c != '\\':
			quoted = append(quoted, c)
		case escapes[c] != "":
			quoted = append(quoted, escapes[c]...)
		default:
			quoted = fmt.Appendf(quoted, `\u%04x`, c)
		}
	}
	return string(append(quoted, '"'))
}

// number is Python's repr of the int or float that it reads a JSON number as.
func number(literal []byte) string {
	text := string(literal)
	if text == "-0" {
		return "0"
	}
	if !strings.ContainsAny(text, ".eE") {
		return text
	}
	f, _ := strconv.ParseFloat(text, 64) // one that is out of range is infinite, as in Python
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size >= 1e16 || size != 0 && size < 1e-4:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
