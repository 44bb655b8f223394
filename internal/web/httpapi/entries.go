package httpapi

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

// maxEntries bounds what a request's options become in memory, where an entry of three bytes can take a hundred.
// Users' own values stay text, and are not counted.
const maxEntries = 100_000

// checkEntries refuses a text that has too many entries for a type, without decoding it.
func checkEntries(path string, text []byte, into any) error {
	if len(text) <= maxEntries {
		return nil
	}
	left := maxEntries
	where := countEntries(cmp.Or(path, "the body"), text, reflect.TypeOf(into), &left)
	if left >= 0 {
		return nil
	}
	return fault.New(fault.LimitExceeded,
		"%.100s takes the request's options past the limit of %d entries", where, maxEntries)
}

// countEntries counts down from left. If that goes below zero it stops, and names the option at which it did.
func countEntries(name string, text []byte, into reflect.Type, left *int) (where string) {
	for into.Kind() == reflect.Pointer {
		into = into.Elem()
	}
	if into == reflect.TypeFor[raw]() {
		return ""
	}
	for item := range jsontext.EachItem(text) {
		*left--
		where = name
		if into.Kind() == reflect.Slice {
			where = cmp.Or(countEntries(name, item, into.Elem(), left), name)
		}
		if *left < 0 {
			return where
		}
	}
	for member := range jsontext.EachMember(text) {
		*left--
		where = name
		if field := fieldFor(into, member.Key); field != nil {
			where = cmp.Or(countEntries(member.Key, member.Value, field, left), name)
		}
		if *left < 0 {
			return where
		}
	}
	return ""
}

// fieldFor gives the type that a member is decoded into, or nil. Like the decoder, it ignores a key's case.
func fieldFor(object reflect.Type, key string) reflect.Type {
	if object.Kind() != reflect.Struct {
		return nil
	}
	for field := range object.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && strings.EqualFold(name, key) {
			return field.Type
		}
		if !field.Anonymous {
			continue
		}
		if inner := fieldFor(field.Type, key); inner != nil {
			return inner
		}
	}
	return nil
}
