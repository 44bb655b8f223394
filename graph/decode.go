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

// decodeValue fills slot, a pointer. Of a long list that has grown it decodes only the new items,
// provided that it can give the node a copy of the others that shares nothing with them.
func decodeValue(v *value.Value, slot reflect.Value) error {
	list := slot.Type().Elem()
	_, custom := slot.Interface().(json.Unmarshaler)
	if v.Len() < smallestRemembered || v.First() != '[' || custom || list.Kind() != reflect.Slice || !copiable(list.Elem()) {
		return json.Unmarshal(v.Bytes(), slot.Interface())
	}
	known, rest := v.Recall()
	if reflect.TypeOf(known) != list {
		known, rest = reflect.Zero(list).Interface(), v.Bytes()
	}
	if err := json.Unmarshal(rest, slot.Interface()); err != nil {
		return err
	}
	kept, added := reflect.ValueOf(known), slot.Elem()
	if added.Len() > 0 {
		kept = joined(kept, added, 0)
		v.Remember(kept.Interface())
	}
	// The spare room lets a node append to its copy without copying it again.
	own := joined(kept, reflect.Zero(list), 4)
	if list.Elem() == reflect.TypeFor[Message]() {
		messages := own.Convert(reflect.TypeFor[[]Message]()).Interface().([]Message)
		for i := range messages {
			messages[i].unshare()
		}
	}
	slot.Elem().Set(own)
	return nil
}

func joined(a, b reflect.Value, spare int) reflect.Value {
	return reflect.AppendSlice(reflect.AppendSlice(reflect.MakeSlice(a.Type(), 0, a.Len()+b.Len()+spare), a), b)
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
	m.ToolCalls, m.Extra = slices.Clone(m.ToolCalls), maps.Clone(m.Extra)
	for i := range m.ToolCalls {
		m.ToolCalls[i].Args = bytes.Clone(m.ToolCalls[i].Args)
	}
	for key, text := range m.Extra {
		m.Extra[key] = bytes.Clone(text)
	}
}
