package graph_test

import (
	"context"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/graph"
)

type address struct{ Street string }

type form struct {
	Home  address        `json:"home"`
	Count int            `json:"count,omitempty"`
	Note  *string        `json:"note"`
	Tags  []string       `json:"tags"`
	Log   []string       `json:"log" reducer:"append"`
	Seen  map[string]int `json:"seen" reducer:"merge"`
	Skip  int            `json:"-"`
}

func TestWhatAnUpdateWrites(t *testing.T) {
	type u = graph.Update
	for name, tc := range map[string]struct {
		update func(s *form) u
		want   string
	}{
		"nothing": {func(s *form) u { s.Count = 1; return nil }, ``},
		"zero": {func(s *form) u {
			return u{graph.Set(&s.Count, 0), graph.Set(&s.Note, new(""))}
		}, `count=0 note=""`},
		"null": {
			func(s *form) u { return u{graph.SetNull(&s.Count), graph.Set(&s.Note, nil), graph.Set(&s.Tags, nil)} },
			`count=null note=null tags=null`,
		},
		"nil to a reducer": {func(s *form) u {
			return u{graph.Set(&s.Log, nil), graph.Set(&s.Seen, nil)}
		}, `log=[] seen={}`},
		"an overwrite": {
			func(s *form) u { return u{graph.Overwrite(&s.Log, nil), graph.Overwrite(&s.Count, 2)} },
			`log={"__overwrite__":[]} count=2`,
		},
		"exact values": {
			func(s *form) u { return u{graph.Set(&s.Count, math.MaxInt64), graph.Set(&s.Note, new("<&>"))} },
			`count=9223372036854775807 note="<&>"`,
		},
		"by key": {func(*form) u {
			return u{graph.SetKey("log", []int(nil)), graph.SetKey("typo", 1)}
		}, `log=[] typo=1`},
		"through Fields": {func(*form) u {
			return u{graph.Set(&graph.Fields[form]().Home, address{"x"})}
		}, `home={"Street":"x"}`},
		"an empty command": {func(*form) u { return graph.Command(nil, nil) }, ``},
		"a Send of null": {func(*form) u {
			return graph.Command(nil, graph.Next{graph.Send("w", nil)})
		}, `→w(null)`},
		"to the parent": {func(*form) u {
			return graph.ParentCommand(u{graph.Set(&graph.Fields[counter]().N, 1)}, graph.To("b"))
		}, `parent n=1 →b`},
		"a nested field": {
			func(s *form) u { return u{graph.Set(&s.Home.Street, "x")} },
			`failed: an update sets a string that is no channel`,
		},
		"a skipped field": {
			func(s *form) u { return u{graph.Set(&s.Skip, 1)} },
			`failed: an update sets a int that is no channel`,
		},
		"a field of a copy": {
			func(s *form) u { other := *s; return u{graph.Set(&other.Count, 1)} },
			`failed: an update sets a int that is no channel`,
		},
		"what JSON lacks": {
			func(*form) u { return u{graph.SetKey("count", math.NaN())} },
			`failed: the write to "count" cannot be encoded`,
		},
		"a Send JSON lacks ": {
			func(*form) u { return graph.Command(nil, graph.Next{graph.Send("w", math.NaN())}) },
			`failed: the argument of a Send to "w"`,
		},
	} {
		got := outcome(t, single(func(_ context.Context, s *form) (graph.Update, error) {
			return tc.update(s), nil
		}), `{"count":5}`)
		if got != tc.want && (!strings.HasPrefix(tc.want, "failed") || !strings.HasPrefix(got, tc.want)) {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestCommandsMayShareAnUpdate(t *testing.T) {
	shared := append(make(graph.Update, 0, 4), graph.SetKey("n", 1))
	first := graph.Command(shared, graph.To("b"))
	graph.Command(shared, graph.To("c"))
	got := outcome(t, single(func(context.Context, *counter) (graph.Update, error) { return first, nil }), `{}`)
	if got != "n=1 →b" {
		t.Errorf("got %s", got)
	}
}

func TestAnUpdateThatCannotBeInput(t *testing.T) {
	f := graph.Fields[form]()
	for says, update := range map[string]graph.Update{
		`sets "count" twice`:       {graph.Set(&f.Count, 1), graph.Set(&f.Count, 2)},
		"a command cannot be sent": graph.Command(nil, graph.To("a")),
		"that is no channel":       {graph.Set(&new(form).Count, 1)},
	} {
		if text, err := json.Marshal(update); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %s, %v; want an error that says %q", text, err, says)
		}
	}
}
