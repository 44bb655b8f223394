package value_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/value"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// shelf stores what Save says to. A version is a position in it plus one.
type shelf []record

type record struct {
	full  []byte
	base  uint64
	delta *pb.Delta
	place value.Place
}

func (r record) size() int { return len(r.full) + proto.Size(r.delta) }

func (s *shelf) save(v *value.Value) *value.Value {
	var r record
	r.base, r.delta = v.Save(uint64(len(*s) + 1))
	if r.delta == nil {
		r.full = v.Bytes()
	}
	r.place = v.Place()
	*s = append(*s, r)
	return v
}

// load also returns how many bytes it read.
func (s shelf) load(t *testing.T, version uint64) (v *value.Value, read int) {
	r := s[version-1]
	if r.delta == nil {
		v = value.New(r.full)
	} else {
		var base *value.Value
		var err error
		base, read = s.load(t, r.base)
		v, err = base.Patch(r.delta)
		if err != nil || base.Place().Chain != r.place.Chain {
			t.Fatalf("version %d at %v, after %v: %v", version, r.place, base.Place(), err)
		}
	}
	v.Restore(r.place)
	return v, read + r.size()
}

func sentence(r *rand.Rand) string { return `"` + string(letters(r, 26, 98)) + `"` }

func TestStoredBytesStayLinear(t *testing.T) {
	rewrite := func(v *value.Value, items []string) (*value.Value, []string) {
		return value.New(list(items)).After(v), items
	}
	for name, step := range map[string]func(r *rand.Rand, v *value.Value, items []string) (*value.Value, []string){
		"append": func(r *rand.Rand, v *value.Value, items []string) (*value.Value, []string) {
			item := sentence(r)
			return v.Extend([]byte(item)), append(items, item)
		},
		"append one byte": func(_ *rand.Rand, v *value.Value, items []string) (*value.Value, []string) {
			return v.Extend([]byte("1")), append(items, "1")
		},
		"the old list plus one item": func(r *rand.Rand, v *value.Value, items []string) (*value.Value, []string) {
			return rewrite(v, append(items, sentence(r)))
		},
		"a sliding window": func(r *rand.Rand, v *value.Value, items []string) (*value.Value, []string) {
			return rewrite(v, append(items[max(0, len(items)-100):], sentence(r)))
		},
		"append and edit": func(r *rand.Rand, v *value.Value, items []string) (*value.Value, []string) {
			items = append(items, "0")
			items[r.IntN(len(items))] = sentence(r)
			return rewrite(v, items)
		},
	} {
		t.Run(name, func(t *testing.T) {
			const steps, mostPerStep = 1500, 300
			var s shelf
			var items []string
			r := seeded(1)
			stored := 0
			v := s.save(value.New([]byte("[]")))
			for i := 1; i <= steps; i++ {
				v, items = step(r, v, items)
				s.save(v)
				stored += s[i].size()
				if i%250 != 0 {
					continue
				}
				// Going on from what was loaded is what a coordinator does after a takeover.
				var read int
				v, read = s.load(t, v.Place().Version)
				if !bytes.Equal(v.Bytes(), list(items)) {
					t.Fatalf("step %d reads back wrong", i)
				}
				if stored > i*mostPerStep || read > 4*v.Len() {
					t.Fatalf("%d steps stored %d bytes, and reading a value of %d took %d", i, stored, v.Len(), read)
				}
			}
		})
	}
}

func TestSaveStoresTheWholeTextWhenADeltaCannotServe(t *testing.T) {
	r := seeded(1)
	long := func() *value.Value { return value.New(list([]string{sentence(r), sentence(r), sentence(r)})) }
	var s shelf
	for name, v := range map[string]*value.Value{
		"the base is not stored": long().Extend([]byte("1")),
		"nothing is in common":   long().After(s.save(long())),
	} {
		if base, delta := v.Save(9); base != 0 || delta != nil || v.Place() != (value.Place{Chain: 9, Version: 9}) {
			t.Errorf("%s: got %v on version %d, at %v", name, delta, base, v.Place())
		}
	}
}

func TestSince(t *testing.T) {
	var s shelf
	r := seeded(1)
	values := []*value.Value{s.save(value.New(list(slices.Repeat([]string{sentence(r)}, 10))))}
	for i := range 3 {
		values = append(values, s.save(values[i].Extend([]byte(sentence(r)))))
	}
	newest := values[3]
	sibling := s.save(values[1].Extend([]byte("1")))
	for _, tc := range []struct {
		cached []uint64
		want   string
	}{
		{nil, "0 0 false"},
		{[]uint64{sibling.Place().Version}, "0 0 false"},
		{[]uint64{1, 4}, "4 0 true"},
		{[]uint64{1, 2}, "2 2 true"},
		{[]uint64{99, 1}, "1 3 true"},
	} {
		base, deltas, ok := newest.Since(tc.cached)
		if got := fmt.Sprint(base, len(deltas), ok); got != tc.want {
			t.Fatalf("Since(%v) = %s, want %s", tc.cached, got, tc.want)
		}
		if !ok {
			continue
		}
		v := value.New(values[base-1].Bytes())
		for _, delta := range deltas {
			var err error
			v, err = v.Patch(delta)
			if err != nil {
				t.Fatal(err)
			}
		}
		v.Label(4)
		if !bytes.Equal(v.Bytes(), newest.Bytes()) || v.Place().Version != 4 {
			t.Errorf("the deltas since %v give %s at %v", tc.cached, v.Bytes(), v.Place())
		}
	}
}

func TestSinceOffersNothingLongerThanTheText(t *testing.T) {
	var s shelf
	r := seeded(1)
	items := slices.Repeat([]string{sentence(r)}, 10)
	v := s.save(value.New(list(items)))
	for range 12 {
		items[5] = sentence(r)
		v = s.save(value.New(list(items)).After(v))
	}
	if _, deltas, ok := v.Since([]uint64{1}); ok || v.Place().Chain != 1 {
		t.Errorf("got %d deltas in chain %d", len(deltas), v.Place().Chain)
	}
}
