package value_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/value"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func letters(r *rand.Rand, alphabet, n int) []byte {
	text := make([]byte, n)
	for i := range text {
		text[i] = 'a' + byte(r.IntN(alphabet))
	}
	return text
}

func list(items []string) []byte { return []byte("[" + strings.Join(items, ",") + "]") }

// roundTrip checks the delta from old to next, and returns its size on the wire.
func roundTrip(t *testing.T, old, next []byte) int {
	t.Helper()
	delta := value.Diff(old, next)
	patched, err := value.New(old).Patch(delta)
	if err != nil {
		t.Fatalf("patching %.80q into %.80q: %v", old, next, err)
	}
	if !bytes.Equal(patched.Bytes(), next) {
		t.Fatalf("patching %.80q gave %.80q, want %.80q", old, patched.Bytes(), next)
	}
	return proto.Size(delta)
}

func TestDiffRoundTripsRandomEdits(t *testing.T) {
	for seed := range uint64(1000) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := seeded(seed)
			alphabet := []int{1, 2, 26}[r.IntN(3)]
			old := letters(r, alphabet, 1+r.IntN(2000))
			next := slices.Clone(old)
			for range r.IntN(6) {
				from := r.IntN(len(next))
				source := r.IntN(len(old))
				insert := letters(r, alphabet, 1+r.IntN(80))
				if r.IntN(2) == 0 {
					insert = old[source : source+1+r.IntN(len(old)-source)]
				}
				next = slices.Replace(next, from, from+r.IntN(len(next)-from+1), insert...)
			}
			roundTrip(t, old, next)
		})
	}
}

func TestDeltaSizeFollowsTheChange(t *testing.T) {
	kinds := map[string]func(r *rand.Rand, i int) string{
		"random": func(r *rand.Rand, _ int) string {
			return fmt.Sprintf(`{"content":"%s"}`, letters(r, 26, 40+r.IntN(80)))
		},
		"counting":  func(_ *rand.Rand, i int) string { return fmt.Sprint(i) },
		"identical": func(*rand.Rand, int) string { return `{"role":"user","content":"again"}` },
		"one letter": func(_ *rand.Rand, i int) string {
			return fmt.Sprintf(`{"content":"%s","id":"m%d"}`, strings.Repeat("x", 200), i)
		},
		"short notes": func(_ *rand.Rand, i int) string {
			return fmt.Sprintf(`{"role":"user","content":"hello","id":"%d"}`, i)
		},
		"boilerplate": func(_ *rand.Rand, i int) string {
			const content = "I called the tool, and here is what it said about the matter."
			return fmt.Sprintf(`{"id":"m%05d","role":"assistant","content":%q}`, i, content)
		},
	}
	wrap := func(items []string) []byte { return fmt.Appendf(nil, `{"log":%s,"n":%d}`, list(items), len(items)) }
	changes := map[string]func(items []string, fresh string) (old, next []byte){
		"append": func(items []string, fresh string) (old, next []byte) {
			return list(items), list(append(items, fresh))
		},
		"prepend": func(items []string, fresh string) (old, next []byte) {
			return list(items), list(append([]string{fresh}, items...))
		},
		"trim the front and append": func(items []string, fresh string) (old, next []byte) {
			return list(items), list(append(items[3:], fresh))
		},
		"drop the first and append": func(items []string, fresh string) (old, next []byte) {
			return list(items), list(append(items[1:], fresh))
		},
		"replace in the middle": func(items []string, fresh string) (old, next []byte) {
			return list(items), list(slices.Replace(slices.Clone(items), len(items)/2, len(items)/2+1, fresh))
		},
		"replace near both ends": func(items []string, fresh string) (old, next []byte) {
			changed := slices.Clone(items)
			changed[2] = fresh
			changed[len(items)-3] = fresh
			return list(items), list(changed)
		},
		"nested append": func(items []string, fresh string) (old, next []byte) {
			return wrap(items), wrap(append(items, fresh))
		},
	}
	for kind, item := range kinds {
		for change, apply := range changes {
			t.Run(kind+"/"+change, func(t *testing.T) {
				for _, n := range []int{100, 1001, 5003} {
					r := seeded(uint64(n))
					items := make([]string, n)
					for i := range items {
						items[i] = item(r, i)
					}
					fresh := item(r, n)
					old, next := apply(items, fresh)
					size := roundTrip(t, old, next)
					most := 2*len(fresh) + 256
					if size > most {
						t.Errorf("with %d items the delta has %d bytes, want at most %d", n, size, most)
					}
				}
			})
		}
	}
}

func TestDiffFindsOldTextBehindMuchNewText(t *testing.T) {
	r := seeded(1)
	old := letters(r, 26, 50_000)
	fresh := letters(r, 26, 100_000)
	if size := roundTrip(t, old, slices.Concat(fresh, old, []byte("!"))); size > len(fresh)+256 {
		t.Errorf("the delta has %d bytes for %d new ones", size, len(fresh))
	}
}

func TestDiffSharesNoMemory(t *testing.T) {
	next := []byte(`[1,2]`)
	delta := value.Diff([]byte(`[1]`), next)
	clear(next)
	if got := string(delta.GetEdits()[0].GetInsert()); got != ",2]" {
		t.Errorf("the insert became %q", got)
	}
}

func TestPatchRefusesADeltaThatDoesNotFit(t *testing.T) {
	for name, edits := range map[string][]*pb.Edit{
		"no edits":            nil,
		"an empty result":     {{Offset: 1}},
		"offset past the end": {{Offset: 1<<20 + 1, Insert: []byte("1")}},
		"length past the end": {{Offset: 1, Length: 1 << 20}},
		"a sum that wraps":    {{Offset: 2, Length: math.MaxUint64}},
		"a giant result":      slices.Repeat([]*pb.Edit{{Length: 1 << 20}}, 2000),
	} {
		if _, err := value.New(make([]byte, 1<<20)).Patch(&pb.Delta{Edits: edits}); !errors.Is(err, value.ErrBadDelta) {
			t.Errorf("%s: got %v, want ErrBadDelta", name, err)
		}
	}
}

func FuzzDiff(f *testing.F) {
	f.Add([]byte(`1`), []byte(`2`))
	f.Add([]byte(`12`), []byte(`1`))
	f.Add([]byte(`[1]`), []byte(`[1]`))
	f.Add(bytes.Repeat([]byte("abcdefg"), 30), append(bytes.Repeat([]byte("bcdefga"), 40), '!'))
	f.Fuzz(func(t *testing.T, old, next []byte) {
		if len(old) > 0 && len(next) > 0 {
			roundTrip(t, old, next)
		}
	})
}

// FuzzPatch holds Patch to the definition of a delta in worker.proto.
func FuzzPatch(f *testing.F) {
	for _, edits := range [][]*pb.Edit{
		{{Length: 4, Insert: []byte(",3]")}}, {{Length: 4, Insert: []byte("]")}}, {{Length: 1}, {Offset: 3, Length: 2}},
		{{Offset: math.MaxUint64, Length: 2}}, {},
	} {
		encoded, err := proto.Marshal(&pb.Delta{Edits: edits})
		if err != nil {
			f.Fatal(err)
		}
		f.Add([]byte(`[1,2]`), encoded)
	}
	f.Fuzz(func(t *testing.T, old, encoded []byte) {
		delta := &pb.Delta{}
		if len(old) == 0 || len(old) > 4096 || len(encoded) > 4096 || proto.Unmarshal(encoded, delta) != nil {
			return
		}
		var want []byte
		for _, edit := range delta.GetEdits() {
			from := edit.GetOffset()
			to := edit.GetOffset() + edit.GetLength()
			if to < from || to > uint64(len(old)) {
				want = nil
				break
			}
			want = append(append(want, old[from:to]...), edit.GetInsert()...)
		}
		base := value.New(slices.Clone(old))
		got, err := base.Patch(delta)
		if (err != nil) != (len(want) == 0) || err == nil && !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("patching %q with %v gave %v, %v; want %q", old, delta, got, err, want)
		}
		if !bytes.Equal(base.Bytes(), old) {
			t.Fatalf("the base became %q", base.Bytes())
		}
	})
}
