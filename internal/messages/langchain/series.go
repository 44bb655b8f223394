package langchain

import (
	"bytes"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/tagged"
)

// Series shows the states of one stream. Of a conversation that has grown, it translates only the new messages.
type Series struct {
	// last holds the latest list of messages in each channel.
	last map[string]translation
}

type translation struct{ stored, shown []byte }

// State is [Dialect.State]. It keeps text, so nobody may change that. Each call must have the same dialect.
func (s *Series) State(d *Dialect, text []byte) []byte {
	members := jsontext.Members(text)
	if d.bareOutput || len(d.messages) == 0 || len(members) == 0 || tagged.Is(members) {
		return d.State(text)
	}
	for i, m := range members {
		switch {
		case !d.messages[m.Key]:
			members[i].Value = d.Out(m.Value)
		case jsontext.IsList(m.Value):
			members[i].Value = s.messages(d, m.Key, m.Value)
		default:
			members[i].Value = Messages(d.Out(m.Value))
		}
	}
	return jsontext.Object(members...)
}

func (s *Series) messages(d *Dialect, channel string, list []byte) []byte {
	last := s.last[channel]
	shown := last.shown
	if added := addedTo(last.stored, list); added != nil {
		shown = joined(last.shown, Messages(d.Out(added)))
	} else if !bytes.Equal(last.stored, list) {
		shown = Messages(d.Out(list))
	}
	if s.last == nil {
		s.last = map[string]translation{}
	}
	s.last[channel] = translation{list, shown}
	return shown
}

// addedTo gives the list of the items that follow those of an older list, or nil unless there are both.
func addedTo(older, list []byte) []byte {
	end := len(older) - 1
	if end < 0 || len(list) <= end || list[end] != ',' || !bytes.HasPrefix(list, older[:end]) {
		return nil
	}
	return append([]byte("["), list[end+1:]...)
}

// joined takes two lists that are not empty.
func joined(first, second []byte) []byte {
	return bytes.Join([][]byte{first[:len(first)-1], second[1:]}, []byte(","))
}
