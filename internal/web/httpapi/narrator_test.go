package httpapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A coordinator and a worker have died together, so a live reader has had tokens that no replay has.
func TestNumbersAfterAMarkerDoNotDependOnTheVoidedTokens(t *testing.T) {
	token := func(id uint64, message string) *pb.Event {
		data := fmt.Appendf(nil, `[{"type":"AIMessageChunk","content":"word","id":%q},{}]`, message)
		return &pb.Event{Id: id, Kind: pb.EventKind_EVENT_KIND_DATA, Mode: modeMessages, TaskId: "task", Data: data}
	}
	afterMarker := func(voided uint64) string {
		r := reader{run: &pb.Run{Number: 1}, dialect: &langchain.Dialect{}, lastMetadata: &lastMetadata{}}
		n := newNarrator(r, &subscription{Channels: []string{"messages"}}, false)
		for id := range voided {
			n.render(nil, token(id+1, "first"))
		}
		text := n.render(nil, &pb.Event{Id: 258, Kind: pb.EventKind_EVENT_KIND_SUPERSEDED, TaskId: "task"})
		return string(n.render(text, token(259, "second")))
	}
	live := afterMarker(50)
	replayed := afterMarker(1)
	if live == "" || live != replayed {
		t.Errorf("a live reader gets\n%s\nand a later one\n%s", live, replayed)
	}
}

func TestAVoidedMessageIsRemovedFromAStreamOfTuples(t *testing.T) {
	r := reader{run: &pb.Run{}, dialect: langchain.DialectOf(nil), lastMetadata: &lastMetadata{}}
	// The reader has had the token, and has reconnected since.
	f := &framer{
		reader:   r,
		modes:    []string{"messages-tuple"},
		after:    position{event: 1},
		streamed: map[string][]string{},
	}
	token := []byte(`[{"role":"assistant","content":"Hel","id":"m1"},{}]`)
	text := f.render(
		nil,
		&pb.Event{Id: 1, Kind: pb.EventKind_EVENT_KIND_DATA, Mode: modeMessages, TaskId: "a", Data: token},
	)
	text = f.render(text, &pb.Event{Id: 2, Kind: pb.EventKind_EVENT_KIND_SUPERSEDED, TaskId: "other"})
	text = f.render(text, &pb.Event{Id: 3, Kind: pb.EventKind_EVENT_KIND_SUPERSEDED, TaskId: "a"})
	got := string(text)
	if strings.Count(got, "event: messages\n") != 1 || !strings.Contains(got, `[{"type":"remove","id":"m1"`) {
		t.Errorf("the frames are %s", got)
	}
}
