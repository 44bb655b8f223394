package reduce

import (
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/engine/value"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func constructorForm(class, kwargs string) string {
	return `{"lc":1,"type":"constructor","id":["langchain_core","messages","` + class + `"],"kwargs":` + kwargs + `}`
}

func TestMessagesInConstructorFormAreRead(t *testing.T) {
	channel := &pb.ChannelSpec{Reducer: pb.Reducer_REDUCER_MESSAGES}
	old := value.New([]byte(`[{"role":"user","id":"old"}]`))
	added := constructorForm("AIMessageChunk", `{"type":"AIMessageChunk","content":"hi","id":"1"}`)
	removal := constructorForm("RemoveMessage", `{"id":"old"}`)
	write := Write{Value: value.New([]byte("[" + added + "," + removal + "]"))}
	const stored = `{"role":"assistant","content":"hi","id":"1"}`

	merged, err := Apply(channel, old, []Write{write})
	if err != nil {
		t.Fatal(err)
	}
	if got := string(merged.Bytes()); got != "["+stored+"]" {
		t.Errorf("the channel holds %s", got)
	}
	if got := string(Identified(channel, write).Bytes()); got != "["+stored+`,{"role":"remove","id":"old"}]` {
		t.Errorf("the update shows %s", got)
	}
}

func TestOtherConstructorFormsAreRejected(t *testing.T) {
	channel := &pb.ChannelSpec{Reducer: pb.Reducer_REDUCER_MESSAGES}
	for _, text := range []string{
		constructorForm("ChatOpenAI", `{}`),
		constructorForm("HumanMessage", `[]`),
		constructorForm("HumanMessage", `{"$t":"map","v":[]}`),
		strings.Replace(constructorForm("HumanMessage", `{}`), `"lc":1`, `"lc":2`, 1),
		`{"lc":1,"type":"constructor","id":[],"kwargs":{}}`,
	} {
		_, err := Apply(channel, nil, []Write{{Value: value.New([]byte(text))}})
		if err == nil || !strings.Contains(err.Error(), "constructor form") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
