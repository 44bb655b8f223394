package graph

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

type schema = map[string]any

// schemaOf describes the JSON that encoding/json would decode into t, so that the coordinator
// can refuse input before a node chokes on it. It is nil if any JSON might do.
func schemaOf(t reflect.Type) []byte { return encodeSchema(describe(t, nil)) }

// nonNullSchemaOf is schemaOf for a value that must not itself be null.
func nonNullSchemaOf(t reflect.Type) []byte {
	s := describe(t, nil)
	if types, typed := s["type"].([]string); typed {
		s["type"] = types[:1] // the second is "null"
	}
	return encodeSchema(s)
}

func encodeSchema(s schema) []byte {
	if len(s) == 0 {
		return nil
	}
	text, _ := jsontext.Marshal(s) // it holds only strings and numbers
	return text
}

func decodesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) || t == reflect.TypeFor[json.Number]()
}

// describe is as lenient as the decoder: keys may be missing or unknown, and anything may be null.
func describe(t reflect.Type, enclosing []reflect.Type) schema {
	typed := func(name string, more schema) schema {
		more["type"] = []string{name, "null"}
		return more
	}
	switch {
	case t == reflect.TypeFor[time.Time]():
		return typed("string", schema{"format": "date-time"})
	case decodesItself(t) || slices.Contains(enclosing, t):
		return schema{}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return typed("string", schema{})
	}
	enclosing = append(enclosing, t)
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		return typed("integer", schema{"minimum": int64(-1) << (t.Bits() - 1), "maximum": uint64(1)<<(t.Bits()-1) - 1})
	case zero.CanUint():
		return typed("integer", schema{"minimum": 0, "maximum": ^uint64(0) >> (64 - t.Bits())})
	case zero.CanFloat():
		return typed("number", schema{})
	}
	switch t.Kind() {
	case reflect.Bool:
		return typed("boolean", schema{})
	case reflect.String:
		return typed("string", schema{})
	case reflect.Pointer:
		return describe(t.Elem(), enclosing)
	case reflect.Slice, reflect.Array:
		if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 {
			return typed("string", schema{"contentEncoding": "base64"})
		}
		return typed("array", schema{"items": describe(t.Elem(), enclosing)})
	case reflect.Map:
		return typed("object", schema{"additionalProperties": describe(t.Elem(), enclosing)})
	case reflect.Struct:
		properties := schema{}
		for _, field := range jsonFields(t) {
			if !field.quoted {
				properties[field.name] = describe(field.typ, enclosing)
			}
		}
		return typed("object", schema{"properties": properties})
	default:
		return schema{}
	}
}
