package reduce

import (
	"bytes"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/value"
)

// startFrom checks that a channel holds the type whose empty value is given.
func startFrom(old *value.Value, empty string, w Write) (*value.Value, error) {
	if old == nil {
		return value.New([]byte(empty)), nil
	}
	if old.First() != empty[0] {
		return nil, rejected(w, "the channel holds %s, not %s; overwrite it",
			jsontext.Kind(old.First()), jsontext.Kind(empty[0]))
	}
	return old, nil
}

func inside(collection []byte) []byte { return collection[1 : len(collection)-1] }

// gather returns the channel's value and the insides of the writes that add to it. With nothing
// to add, the value is the result.
func gather(old *value.Value, writes []Write, reducer, empty string) (*value.Value, [][]byte, error) {
	old, err := startFrom(old, empty, writes[0])
	if err != nil {
		return nil, nil, err
	}
	var added [][]byte
	for _, w := range writes {
		if w.Value.First() != empty[0] {
			return nil, nil, rejected(w, "%s takes %s, not %s",
				reducer, jsontext.Kind(empty[0]), jsontext.Kind(w.Value.First()))
		}
		if old.Len() == len(empty) && len(writes) == 1 {
			return w.Value, nil, nil
		}
		if w.Value.Len() > len(empty) {
			added = append(added, inside(w.Value.Bytes()))
		}
	}
	return old, added, nil
}

func appendItems(old *value.Value, writes []Write) (*value.Value, error) {
	old, added, err := gather(old, writes, "append", "[]")
	if len(added) == 0 {
		return old, err
	}
	return old.Extend(bytes.Join(added, []byte(","))), nil
}

// mergeKeysOrRemove is mergeKeys for a channel in which null removes a key.
func mergeKeysOrRemove(old *value.Value, writes []Write) (*value.Value, error) {
	merged, err := mergeKeys(old, writes)
	if err != nil || !slices.ContainsFunc(writes, setsNull) {
		return merged, err
	}
	kept := slices.DeleteFunc(jsontext.Members(merged.Bytes()), isNull)
	return value.New(jsontext.Object(kept...)).After(old), nil
}

func mergeKeys(old *value.Value, writes []Write) (*value.Value, error) {
	old, added, err := gather(old, writes, "merge", "{}")
	if len(added) == 0 {
		return old, err
	}
	set := joinObjects(added...)
	keys, _ := listKeys(set)
	if next := old.ExtendNamed(inside(set), keys, listKeys); next != nil {
		return next, nil
	}
	return value.New(joinObjects(inside(old.Bytes()), inside(set))).After(old), nil
}

func isNull(m jsontext.Member) bool { return m.Value[0] == 'n' }

func setsNull(w Write) bool {
	return w.Value.First() == '{' && slices.ContainsFunc(jsontext.Members(w.Value.Bytes()), isNull)
}

// joinObjects makes one object of the insides of several. Later keys win.
func joinObjects(insides ...[]byte) []byte {
	repeated := append(append([]byte("{"), bytes.Join(insides, []byte(","))...), '}')
	return jsontext.Object(jsontext.Members(repeated)...)
}

func listKeys(object []byte) ([]string, bool) {
	var keys []string
	for _, m := range jsontext.Members(object) {
		// The key is part of a copy of the whole object, which it must not keep alive.
		keys = append(keys, strings.Clone(m.Key))
	}
	return keys, true
}
