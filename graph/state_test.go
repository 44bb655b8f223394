package graph_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

type (
	user struct {
		ID   string `json:"user_id"`
		Name string
	}
	order struct {
		ID    string `json:"order_id"`
		Total int    `json:"total" reducer:"sum"`
	}
	Labelled struct {
		Label string `json:"Name"`
	}
	Named     struct{ Name string }
	Number    int
	Recursive struct {
		*Recursive
		Depth int
	}
	checkout struct {
		Step int `json:"step"`
		user
		order
	}
)

// keysAgree holds Keys to the keys that encoding/json writes.
func keysAgree[T any](t *testing.T, sample T) {
	t.Helper()
	text, err := json.Marshal(sample)
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, member := range jsontext.Members(text) {
		want = append(want, member.Key)
	}
	if got := graph.Keys[T](); !slices.Equal(got, want) {
		t.Errorf("%T has the keys %q, want %q", sample, got, want)
	}
}

func TestKeysAreThoseOfEncodingJSON(t *testing.T) {
	keysAgree(t, checkout{})
	keysAgree(t, &checkout{})
	keysAgree(t, Recursive{})
	keysAgree(t, struct {
		Plain  int
		Dash   int `json:"-,"` //nolint:staticcheck // the odd tag is the test
		Gone   int `json:"-"`
		Quote  int `json:"a\"b"` //nolint:staticcheck // the odd tag is the test
		hidden int
		Number
		Named    `json:"nested"`
		Labelled `json:"-"`
	}{hidden: 1})
	keysAgree(t, struct {
		user
		ID    string `json:"id"`
		Outer string `json:"user_id"`
	}{})
	keysAgree(t, struct {
		Named
		Labelled
	}{})
	keysAgree(t, struct {
		user
		Named
	}{})
	keysAgree(t, struct{ *Named }{&Named{}})
}

func TestEmbeddedFieldsAreChannels(t *testing.T) {
	b := single(func(_ context.Context, s *checkout) (graph.Update, error) {
		return graph.Update{graph.Set(&s.order.ID, s.user.ID+"/"+s.Name), graph.Set(&s.Total, s.Total+s.Step)}, nil
	})
	const want = `order_id="u/Lin" total=3`
	if got := outcome(t, b, `{"step":1,"user_id":"u","Name":"Lin","total":2}`); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFieldsThatCannotBeChannels(t *testing.T) {
	_, err := single(idle[struct{ *Named }]).Compile()
	wantProblems(t, err, `channel "Name" is in an embedded pointer`)
	_, err = single(idle[struct {
		user
		Named
	}]).Compile()
	wantProblems(t, err, `several fields are named "Name"`)
}

func TestAMapStateTellsAbsentFromNull(t *testing.T) {
	type key string
	type state map[key]json.RawMessage
	b := single(func(_ context.Context, s *state) (graph.Update, error) {
		return graph.Update{graph.SetKey("absent", fmt.Sprintf("%s", *s))}, nil
	})
	for _, name := range []string{"absent", "null", "big"} {
		b.Channel(name, "")
	}
	const want = `absent="map[big:18446744073709551617 null:null]"`
	if got := outcome(t, b, `{"null":null,"big":18446744073709551617,"other":1}`); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAValueThatDoesNotFitNamesItsKey(t *testing.T) {
	got := outcome(t, single(idle[counter]), `{"n":"one"}`)
	if !strings.HasPrefix(got, `failed: key "n" does not fit the state`) {
		t.Errorf("got %s", got)
	}
}
