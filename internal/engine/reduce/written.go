package reduce

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Identified returns a write as LangGraph shows it in an update. On a channel of messages, each
// message has the id that merging will give it, and a string, a pair or a constructor form has
// become a plain object. Everything else stays as it was written.
func Identified(channel *pb.ChannelSpec, w Write) *value.Value {
	if channel.GetReducer() != pb.Reducer_REDUCER_MESSAGES {
		return w.Value
	}
	text := w.Value.Bytes()
	if inner := Overwritten(text); inner != nil {
		if identified := identifyAll(inner, w.Seed); !bytes.Equal(identified, inner) {
			return value.New(Overwrite(identified))
		}
		return w.Value
	}
	return value.New(identifyAll(text, w.Seed))
}

func identifyAll(write []byte, seed string) []byte {
	if write[0] != '[' {
		return identify(write, seed, 0)
	}
	items := jsontext.Items(write)
	for i, item := range items {
		items[i] = identify(item, seed, i)
	}
	return jsontext.List(items)
}

func identify(text []byte, seed string, position int) []byte {
	text = Unwrapped(text)
	switch m, err := parseMessage(text, seed, position); {
	case err != nil:
		return text
	case text[0] != '{':
		return m.text
	case gjson.GetBytes(text, "id").Str == m.id:
		return text
	default:
		return jsontext.Object(withID(jsontext.Members(text), m.id)...)
	}
}

var plainID = regexp.MustCompile(`^[\w-]+$`)

// NewMessages returns the messages in a write that old, which may be nil, does not hold, as they
// will be stored. A write that the reducer would reject has none.
func NewMessages(old *value.Value, w Write) [][]byte {
	write := w.Value.Bytes()
	if inner := Overwritten(write); inner != nil {
		write = inner
	}
	messages, _ := parseMessages(write, w.Seed)
	held := map[string]bool{}
	// Searching for a few ids is far quicker than parsing. Unusual characters may be stored escaped.
	mayHold := func(m message) bool { return !plainID.MatchString(m.id) || old.Contains(m.id) }
	if old != nil && (len(messages) > 8 || slices.ContainsFunc(messages, mayHold)) {
		gjson.ParseBytes(old.Bytes()).ForEach(func(_, item gjson.Result) bool {
			held[item.Get("id").Str] = true
			return true
		})
	}
	var texts [][]byte
	for _, m := range messages {
		if !m.remove && !held[m.id] {
			texts = append(texts, m.text)
		}
	}
	return texts
}
