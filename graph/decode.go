package graph

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/stepmesh/stepmesh/internal/engine/value"
)

// smallestRemembered is the size from which a list's decoded items are kept for the next task.
const smallestRemembered = 4 << 10

// spareItems lets a node append to its copy of a list without copying it again.
const spareItems = 4

// decodeValue fills target, a pointer. Of a long list that has grown it decodes only the new items,
// provided that it can give the node a copy of the others that shares nothing with them.
func decodeValue(v *value.Value, target reflect.Value) error {
	if text, isText := target.Interface().(*json.RawMessage); isText {
		*text = bytes.Clone(v.Bytes())
		return nil
	}
	list := target.Type().Elem()
	_, custom := target.Interface().(json.Unmarshaler)
	longList := v.Len() >= smallestRemembered && v.First() == '['
	if !longList || custom || list.Kind() != reflect.Slice || !copiable(list.Elem()) {
		return json.Unmarshal(v.Bytes(), target.Interface())
	}
	known, rest := v.Recall()
	if reflect.TypeOf(known) != list {
		known = reflect.Zero(list).Interface()
		rest = v.Bytes()
	}
	if err := json.Unmarshal(rest, target.Interface()); err != nil {
		return err
	}
	kept := reflect.ValueOf(known)
	added := target.Elem()
	if added.Len() > 0 {
		kept = reflect.AppendSlice(copyWithRoom(kept, added.Len()), added)
		v.Remember(kept.Interface())
	}
	own := copyWithRoom(kept, spareItems)
	if list.Elem() == reflect.TypeFor[Message]() {
		messages := own.Convert(reflect.TypeFor[[]Message]()).Interface().([]Message)
		for i := range messages {
			messages[i].unshare()
		}
	}
	target.Elem().Set(own)
	return nil
}

func copyWithRoom(list reflect.Value, room int) reflect.Value {
	empty := reflect.MakeSlice(list.Type(), 0, list.Len()+room)
	return reflect.AppendSlice(empty, list)
}

func copiable(item reflect.Type) bool { return item == reflect.TypeFor[Message]() || flat(item) }

// flat reports whether assignment copies all of a type that can change.
func flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if !flat(field.Type) {
				return false
			}
		}
		return true
	case reflect.Array:
		return flat(t.Elem())
	default:
		return t.Kind() == reflect.String || t.Kind() <= reflect.Float64
	}
}

// unshare gives a copy of a message its own of all that can be changed in place.
func (m *Message) unshare() {
	m.ToolCalls = slices.Clone(m.ToolCalls)
	m.Extra = maps.Clone(m.Extra)
	for i := range m.ToolCalls {
		m.ToolCalls[i].Args = bytes.Clone(m.ToolCalls[i].Args)
	}
	for key, text := range m.Extra {
		m.Extra[key] = bytes.Clone(text)
	}
}
