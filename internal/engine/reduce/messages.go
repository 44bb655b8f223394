package reduce

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/tagged"
	"github.com/stepmesh/stepmesh/internal/engine/value"
)

const (
	// RoleRemove marks a message as the removal of its id.
	RoleRemove = "remove"
	// RemoveAll is the id that stands for every message.
	RemoveAll = "__remove_all__"
)

var roles = map[string]string{
	"user": "user", "human": "user", "assistant": "assistant", "ai": "assistant", "system": "system",
	"developer": "developer", "tool": "tool", "function": "function", RoleRemove: RoleRemove,
}

type message struct {
	id     string
	remove bool
	text   []byte
}

func mergeMessages(old *value.Value, writes []Write, eager bool) (*value.Value, error) {
	old, err := startFrom(old, "[]", writes[0])
	if err != nil {
		return nil, err
	}
	batches := make([][]message, len(writes))
	for i, w := range writes {
		batches[i], err = parseMessages(w.Value.Bytes(), w.Seed)
		if err != nil {
			return nil, rejected(w, "%v", err)
		}
	}
	// An empty channel goes the long way, which can keep a stored write as it is.
	if old.Len() > len("[]") {
		if next := appendNew(old, slices.Concat(batches...)); next != nil {
			return next, nil
		}
	}
	held, err := parseMessages(old.Bytes(), writes[0].Seed+"/held")
	if err != nil {
		return nil, rejected(writes[0], "the channel holds a bad message (%v); overwrite it", err)
	}
	list := newMessageList(held)
	for i, batch := range batches {
		if eager {
			list = list.applyEagerly(batch)
			continue
		}
		list, err = list.apply(batch)
		if err != nil {
			return nil, rejected(writes[i], "%v", err)
		}
	}
	text := jsontext.List(slices.DeleteFunc(list.texts, func(text []byte) bool { return text == nil }))
	if last := writes[len(writes)-1].Value; last.Len() == len(text) && bytes.Equal(last.Bytes(), text) {
		return last.After(old), nil
	}
	return value.New(text).After(old), nil
}

// appendNew is the usual case, which never reads the old messages twice. It returns nil unless
// every message is new.
func appendNew(old *value.Value, messages []message) *value.Value {
	if len(messages) == 0 {
		return old
	}
	ids := make([]string, len(messages))
	texts := make([][]byte, len(messages))
	for i, m := range messages {
		if m.remove {
			return nil
		}
		ids[i] = m.id
		texts[i] = m.text
	}
	slices.Sort(ids)
	if len(slices.Compact(ids)) < len(messages) {
		return nil
	}
	return old.ExtendNamed(bytes.Join(texts, []byte(",")), ids, listIDs)
}

// listIDs gives up at a message that is not in its stored form, which an overwrite can leave.
func listIDs(list []byte) (ids []string, complete bool) {
	complete = true
	gjson.ParseBytes(list).ForEach(func(_, item gjson.Result) bool {
		id := item.Get("id").Str
		role := item.Get("role").Str
		stored := role != "" && roles[role] == role || tagged.IsParsed(item)
		ids = append(ids, strings.Clone(id))
		complete = item.IsObject() && id != "" && stored && role != RoleRemove
		return complete
	})
	return ids, complete
}

// messageList leaves nil where a message was removed, so that places stay valid.
type messageList struct {
	texts [][]byte
	// places has several for an id that was repeated in an overwrite, or after a remove-all.
	places map[string][]int
}

func newMessageList(messages []message) *messageList {
	list := &messageList{places: make(map[string][]int, len(messages))}
	for _, m := range messages {
		if !m.remove {
			list.add(m)
		}
	}
	return list
}

func (l *messageList) add(m message) {
	l.places[m.id] = append(l.places[m.id], len(l.texts))
	l.texts = append(l.texts, m.text)
}

func (l *messageList) apply(batch []message) (*messageList, error) {
	for i, m := range slices.Backward(batch) {
		if m.remove && m.id == RemoveAll {
			return newMessageList(batch[i+1:]), nil
		}
	}
	removed := map[string]bool{}
	for _, m := range batch {
		places, known := l.places[m.id]
		switch {
		case m.remove && !known:
			return nil, fmt.Errorf("there is no message with id %q to remove", m.id)
		case m.remove:
			removed[m.id] = true
		case known:
			l.texts[places[len(places)-1]] = m.text
			delete(removed, m.id)
		default:
			l.add(m)
		}
	}
	for id := range removed {
		for _, place := range l.places[id] {
			l.texts[place] = nil
		}
		delete(l.places, id)
	}
	return l, nil
}

// applyEagerly takes each message as a write of its own, and ignores the removal of an unknown id.
func (l *messageList) applyEagerly(batch []message) *messageList {
	for i := range batch {
		if next, unknown := l.apply(batch[i : i+1]); unknown == nil {
			l = next
		}
	}
	return l
}

func parseMessages(write []byte, seed string) ([]message, error) {
	items := [][]byte{write}
	if write[0] == '[' {
		items = jsontext.Items(write)
	}
	messages := make([]message, len(items))
	for i, item := range items {
		var err error
		messages[i], err = parseMessage(item, seed, i)
		if err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// parseMessage brings a message into its stored form: an object with a role and an id.
func parseMessage(text []byte, seed string, position int) (message, error) {
	text = Unwrapped(text)
	members, err := messageMembers(text)
	if err != nil {
		return message{}, err
	}
	changed := text[0] != '{'
	roleKey := "role"
	if jsontext.Find(members, roleKey) == nil {
		roleKey = "type"
	}
	given, _ := jsontext.Unquote(jsontext.Find(members, roleKey))
	role, known := roles[given]
	// A message with a tag belongs to a framework that has its own fields and types.
	if !tagged.Is(members) {
		if given == "constructor" {
			return message{}, fmt.Errorf(
				"a message in LangChain's constructor form needs lc 1, kwargs "+
					"and one of its standard classes, not %.200s",
				jsontext.Find(members, "id"))
		}
		if !known {
			return message{}, fmt.Errorf("a message's role must be user, assistant, system or tool, not %q", given)
		}
		if role != given || roleKey != "role" {
			place := slices.IndexFunc(members, func(m jsontext.Member) bool { return m.Key == roleKey })
			members[place] = jsontext.Member{Key: "role", Value: jsontext.Quote(role)}
			changed = true
		}
	}
	idText := jsontext.Find(members, "id")
	id, isString := jsontext.Unquote(idText)
	if idText != nil && !isString && idText[0] != 'n' {
		return message{}, fmt.Errorf("a message's id must be a string, not %s", jsontext.Kind(idText[0]))
	}
	if id == "" {
		if role == RoleRemove {
			return message{}, errors.New("a removal needs the id of a message")
		}
		id = uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s/%d", seed, position)).String()
		members = withID(members, id)
		changed = true
	}
	if changed {
		text = jsontext.Object(members...)
	}
	return message{id, role == RoleRemove, text}, nil
}

func withID(members []jsontext.Member, id string) []jsontext.Member {
	members = slices.DeleteFunc(members, func(m jsontext.Member) bool { return m.Key == "id" })
	return append(members, jsontext.Member{Key: "id", Value: jsontext.Quote(id)})
}

func messageMembers(text []byte) ([]jsontext.Member, error) {
	switch text[0] {
	case '{':
		return jsontext.Members(text), nil
	case '"':
		return []jsontext.Member{{Key: "role", Value: []byte(`"user"`)}, {Key: "content", Value: text}}, nil
	case '[':
		if pair := jsontext.Items(text); len(pair) == 2 {
			return []jsontext.Member{{Key: "role", Value: pair[0]}, {Key: "content", Value: pair[1]}}, nil
		}
	}
	return nil, fmt.Errorf("a message is a string, a [role, content] pair or an object, not %s", jsontext.Kind(text[0]))
}
