package reduce_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// compare merges random writes, on branching histories, with a reducer and with its naive version.
func compare[T any](
	t *testing.T,
	reducer pb.Reducer,
	empty T,
	random func(*rand.Rand) T,
	naive func(old, write T) (T, bool),
) {
	encode := func(v T) string {
		text, err := json.Marshal(v)
		if err != nil {
			t.Fatal(err)
		}
		return string(jsontext.Canonical(text))
	}
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		values := []*value.Value{held(encode(empty))}
		models := []T{empty}
		for range 40 {
			from := len(values) - 1
			if r.IntN(4) == 0 {
				from = r.IntN(len(values))
			}
			var texts []string
			model := models[from]
			accepted := true
			for range 1 + r.IntN(3) {
				write := random(r)
				texts = append(texts, encode(write))
				if accepted {
					model, accepted = naive(model, write)
				}
			}
			next, err := apply(reducer, values[from], texts...)
			if accepted != (err == nil) {
				t.Fatalf("seed %d: %s into %s: the model accepts is %t, but got %v", seed, texts,
					values[from].Bytes(), accepted, err)
			}
			if accepted {
				values = append(values, next)
				models = append(models, model)
			}
		}
		for i, v := range values {
			got := string(jsontext.Canonical(v.Bytes()))
			want := encode(models[i])
			if got != want || v.Len() != len(want) {
				t.Fatalf("seed %d: value %d is %s, want %s", seed, i, v.Bytes(), want)
			}
		}
	}
}

func TestAppendAgainstModel(t *testing.T) {
	compare(t, appends, []int{}, func(r *rand.Rand) []int { return r.Perm(r.IntN(4)) },
		func(old, write []int) ([]int, bool) { return append(slices.Clone(old), write...), true })
}

func TestNumbersAgainstModel(t *testing.T) {
	random := func(r *rand.Rand) int64 { return r.Int64N(1<<56) - 1<<55 }
	compare(t, sum, 0, random, func(old, write int64) (int64, bool) { return old + write, true })
	compare(t, maximum, 0, random, func(old, write int64) (int64, bool) { return max(old, write), true })
}

func TestMergeAgainstModel(t *testing.T) {
	compare(t, merge, map[string]int{}, func(r *rand.Rand) map[string]int {
		write := map[string]int{}
		for range r.IntN(3) {
			write[fmt.Sprintf("k\"%d", r.IntN(60))] = r.IntN(10)
		}
		return write
	}, func(old, write map[string]int) (map[string]int, bool) {
		next := maps.Clone(old)
		maps.Copy(next, write)
		return next, true
	})
}

type note struct {
	Role    string `json:"role"`
	Content int    `json:"content"`
	ID      string `json:"id"`
}

func TestMessagesAgainstModel(t *testing.T) {
	compare(t, messages, []note{}, func(r *rand.Rand) []note {
		write := []note{}
		for range r.IntN(4) {
			n := note{"user", r.IntN(100), fmt.Sprint(r.IntN(12))}
			if roll := r.IntN(30); roll == 0 {
				n.Role = reduce.RoleRemove
				n.ID = reduce.RemoveAll
			} else if roll < 5 {
				n.Role = reduce.RoleRemove
			}
			write = append(write, n)
		}
		return write
	}, naiveMessages)
}

func naiveMessages(old, write []note) ([]note, bool) {
	for i, n := range slices.Backward(write) {
		if n.ID == reduce.RemoveAll {
			return slices.DeleteFunc(slices.Clone(write[i+1:]),
				func(n note) bool { return n.Role == reduce.RoleRemove }), true
		}
	}
	next := slices.Clone(old)
	doomed := map[string]bool{}
	for _, n := range write {
		place := -1
		for i := range next {
			if next[i].ID == n.ID {
				place = i
			}
		}
		doomed[n.ID] = n.Role == reduce.RoleRemove
		switch {
		case doomed[n.ID] && place < 0:
			return nil, false
		case place < 0:
			next = append(next, n)
		default:
			next[place] = n
		}
	}
	return slices.DeleteFunc(next, func(n note) bool { return doomed[n.ID] }), true
}
