// Package canon says when two JSON values count as equal in the corpus. It shares no code with
// the engine, whose output it judges.
package canon

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Object is a decoded JSON object.
type Object = map[string]any

// Decode parses one JSON value, keeping its numbers as json.Number.
func Decode(text []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var v any
	if err := decoder.Decode(&v); err != nil {
		return nil, fmt.Errorf("%.80q is not JSON: %w", text, err)
	}
	return v, nil
}

// Int is n as Decode would give it.
func Int[N int | int64](n N) json.Number { return json.Number(strconv.FormatInt(int64(n), 10)) }

// Float is f as Python writes it.
func Float(f float64) json.Number {
	if size := math.Abs(f); size >= 1e16 || size != 0 && size < 1e-4 {
		return json.Number(strconv.FormatFloat(f, 'e', -1, 64))
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return json.Number(text)
}

// Text is the canonical text of a value made of the types that Decode gives.
func Text(v any) string {
	var out strings.Builder
	write(&out, v)
	return out.String()
}

func write(out *strings.Builder, v any) {
	switch v := v.(type) {
	case nil:
		out.WriteString("null")
	case string:
		quote(out, v)
	case json.Number:
		if f, err := v.Float64(); err == nil && strings.ContainsAny(string(v), ".eE") {
			v = Float(f)
		}
		out.WriteString(string(v))
	case []any:
		out.WriteByte('[')
		for i, item := range v {
			if i > 0 {
				out.WriteByte(',')
			}
			write(out, item)
		}
		out.WriteByte(']')
	case Object:
		out.WriteByte('{')
		for i, key := range slices.Sorted(maps.Keys(v)) {
			if i > 0 {
				out.WriteByte(',')
			}
			quote(out, key)
			out.WriteByte(':')
			write(out, v[key])
		}
		out.WriteByte('}')
	default:
		fmt.Fprint(out, v)
	}
}

var shortEscapes = map[rune]string{'"': `\"`, '\\': `\\`, '\b': `\b`, '\f': `\f`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

func quote(out *strings.Builder, s string) {
	out.WriteByte('"')
	for _, r := range s {
		switch short := shortEscapes[r]; {
		case short != "":
			out.WriteString(short)
		case r < ' ':
			fmt.Fprintf(out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	out.WriteByte('"')
}

// Join makes one string of values: strings as they are, others as canonical text.
func Join(parts ...any) string {
	var out strings.Builder
	for _, part := range parts {
		if s, ok := part.(string); ok {
			out.WriteString(s)
		} else {
			write(&out, part)
		}
	}
	return out.String()
}

var chosenID = regexp.MustCompile(`^m[0-9]+$`)

// Mask returns a copy of v with "*" for each message id that the case did not choose itself. An
// id that is empty or no string stays, so that it shows as a difference.
func Mask(v any) any {
	switch v := v.(type) {
	case []any:
		masked := make([]any, len(v))
		for i, item := range v {
			masked[i] = Mask(item)
		}
		return masked
	case Object:
		masked := make(Object, len(v))
		for key, member := range v {
			masked[key] = Mask(member)
		}
		_, hasRole := v["role"]
		if id, _ := v["id"].(string); hasRole && id != "" && !chosenID.MatchString(id) {
			masked["id"] = "*"
		}
		return masked
	}
	return v
}

// Unordered returns the values masked, and then sorted by canonical text.
func Unordered(values []any) []any {
	masked := Mask(values).([]any)
	slices.SortFunc(masked, func(a, b any) int { return strings.Compare(Text(a), Text(b)) })
	return masked
}
