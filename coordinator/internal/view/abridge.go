package view

import (
	"strings"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// What abridge keeps of a value.
const (
	briefBytes   = 120
	briefItems   = 3
	briefMembers = 8
	briefDepth   = 4
)

var ellipsis = jsontext.Quote("…")

// abridge cuts a JSON value down to what can name it in a list. The result is JSON too.
func abridge(text []byte, depth int) []byte {
	switch {
	case len(text) <= briefBytes:
		return text
	case jsontext.IsList(text) && depth > 0:
		var items [][]byte
		for item := range jsontext.EachItem(text) {
			if len(items) == briefItems {
				items = append(items, ellipsis)
				break
			}
			items = append(items, abridge(item, depth-1))
		}
		return jsontext.List(items)
	case jsontext.IsObject(text) && depth > 0:
		var members []jsontext.Member
		for member := range jsontext.EachMember(text) {
			if len(members) == briefMembers {
				break
			}
			members = append(members, jsontext.Member{Key: cut(member.Key), Value: abridge(member.Value, depth-1)})
		}
		return jsontext.Object(members...)
	}
	if whole, isText := jsontext.Unquote(text); isText {
		return jsontext.Quote(cut(whole))
	}
	return ellipsis
}

func cut(text string) string {
	if len(text) <= briefBytes {
		return text
	}
	return strings.ToValidUTF8(text[:briefBytes], "") + "…"
}
