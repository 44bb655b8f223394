package reduce_test

import (
	"testing"

	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestEagerRemoval(t *testing.T) {
	a := said("a", "1")
	b := said("b", "2")
	again := said("a", "3")
	both := "[" + a + "," + b + "]"
	remove := func(id string) string { return `{"$t":"message","type":"remove","id":"` + id + `"}` }
	for name, c := range map[string]struct {
		reducer          pb.Reducer
		old, write, want string
	}{
		"an unknown id is ignored": {messages, both, remove("c"), both},
		"a rewritten message moves": {
			messages,
			both,
			"[" + remove("a") + "," + again + "]",
			"[" + b + "," + again + "]",
		},
		"ids merge after removing all": {
			messages,
			both,
			"[" + remove(reduce.RemoveAll) + "," + a + "," + again + "]",
			"[" + again + "]",
		},
		"null removes its key": {
			merge,
			`{"a":1,"b":2}`,
			`{"a":null,"c":{"d":null}}`,
			`{"b":2,"c":{"d":null}}`,
		},
		"null on an empty channel is gone": {merge, "", `{"a":null}`, `{}`},
	} {
		writes := reduce.Writes("n", "task", []*pb.Write{{Channel: "c", Value: []byte(c.write)}})
		got, err := reduce.Apply(&pb.ChannelSpec{Name: "c", Reducer: c.reducer, EagerRemoval: true}, held(c.old),
			writes)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if string(got.Bytes()) != c.want {
			t.Errorf("%s: got %s, want %s", name, got.Bytes(), c.want)
		}
	}
}

func TestAnOverwriteWithIDsIsShownAsWritten(t *testing.T) {
	text := `{"$t":"overwrite","type":"__overwrite__","value":[` + said("a", "1") + `]}`
	got := reduce.Identified(&pb.ChannelSpec{Reducer: messages}, reduce.Write{Value: held(text)})
	if string(got.Bytes()) != text {
		t.Errorf("got %s", got.Bytes())
	}
}
