package value_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stepmesh/stepmesh/internal/engine/value"
)

func splitNames(text []byte) ([]string, bool) {
	return strings.Split(string(text[1:len(text)-1]), ","), true
}

func TestAccessors(t *testing.T) {
	for want, v := range map[string]*value.Value{
		`7`:             value.New([]byte(`7`)),
		`[1]`:           value.New([]byte(`[]`)).Extend([]byte(`1`)),
		`{"a":1,"b":2}`: value.New([]byte(`{"a":1}`)).Extend([]byte(`"b":2`)),
	} {
		if string(v.Bytes()) != want || v.Len() != len(want) || v.First() != want[0] ||
			string(v.AppendTo([]byte("x"))) != "x"+want {
			t.Errorf("got %s of length %d starting with %c, want %s", v.Bytes(), v.Len(), v.First(), want)
		}
	}
}

func TestBranchingAppendsNeverDisturbOlderValues(t *testing.T) {
	for seed := range uint64(50) {
		r := seeded(seed)
		values := []*value.Value{value.New([]byte("[]"))}
		models := [][]string{nil}
		for range 200 {
			from := len(values) - 1
			if r.IntN(3) == 0 {
				from = r.IntN(len(values))
			}
			item := fmt.Sprint(r.IntN(30))
			model := append(slices.Clone(models[from]), item)
			var next *value.Value
			switch r.IntN(4) {
			case 0:
				next = values[from].Extend([]byte(item))
			case 1:
				var err error
				next, err = values[from].Patch(value.Diff(list(models[from]), list(model)))
				if err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
			default:
				next = values[from].ExtendNamed([]byte(item), []string{item}, splitNames)
				if (next == nil) != slices.Contains(models[from], item) {
					t.Fatalf("seed %d: adding %s to %s: refused is %t", seed, item, values[from].Bytes(), next == nil)
				}
			}
			if next != nil {
				values = append(values, next)
				models = append(models, model)
			}
		}
		for i, v := range values {
			got := string(v.Bytes())
			want := string(list(models[i]))
			if got != want {
				t.Fatalf("seed %d: value %d is %s, want %s", seed, i, got, want)
			}
		}
	}
}

func TestGoroutinesMayExtendOneValue(t *testing.T) {
	shared := value.New([]byte("[]")).Extend([]byte("0"))
	var group sync.WaitGroup
	for g := range 8 {
		group.Go(func() {
			v := shared
			model := []string{"0"}
			for i := range 100 {
				item := fmt.Sprint(1000*(g+1) + i)
				v = v.ExtendNamed([]byte(item), []string{item}, splitNames)
				model = append(model, item)
			}
			if string(v.Bytes()) != string(list(model)) || string(shared.Bytes()) != "[0]" {
				t.Errorf("goroutine %d got %s from %s", g, v.Bytes(), shared.Bytes())
			}
		})
	}
	group.Wait()
}

func TestExtendNamedListsALineageOnce(t *testing.T) {
	v := value.New([]byte("[]"))
	listings := 0
	for i := range 100 {
		item := fmt.Sprint(i)
		v = v.ExtendNamed([]byte(item), []string{item}, func(text []byte) ([]string, bool) {
			listings++
			return splitNames(text)
		})
	}
	if listings != 1 {
		t.Errorf("the names were listed %d times", listings)
	}
}

func TestExtendNamedGivesUpOnATextThatCannotBeListed(t *testing.T) {
	givesUp := func([]byte) ([]string, bool) { return nil, false }
	got := value.New([]byte("[1]")).ExtendNamed([]byte("2"), []string{"2"}, givesUp)
	if got != nil {
		t.Errorf("got %s", got.Bytes())
	}
}

func TestAfterReusesWhatItCan(t *testing.T) {
	long := func(ending string) *value.Value {
		return value.New([]byte(`"` + strings.Repeat("x", 500) + ending + `"`))
	}
	old := long("a")
	stored := long("b")
	fresh := long("c")
	stored.Save(1)
	if long("a").After(old) != old {
		t.Error("an equal value is not the old one")
	}
	if stored.After(old) != stored {
		t.Error("a stored value was copied")
	}
	if fresh.After(nil) != fresh {
		t.Error("a first value was copied")
	}
}
