package jsontext_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

func awkwardText(random *rand.Rand) string {
	pieces := []string{`"`, `\`, `\\`, ",", ":", "[", "]", "{", "}", " ", "\n", "a", "é"}
	var text bytes.Buffer
	for range random.IntN(5) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func randomList(random *rand.Rand, depth int) []any {
	list := []any{}
	for range random.IntN(4) {
		list = append(list, randomValue(random, depth))
	}
	return list
}

func randomObject(random *rand.Rand, depth int) map[string]any {
	object := map[string]any{}
	for range random.IntN(1 + 10*depth) {
		object[awkwardText(random)] = randomValue(random, depth)
	}
	return object
}

func randomValue(random *rand.Rand, depth int) any {
	switch kind := random.IntN(5); {
	case kind == 0 && depth > 0:
		return randomList(random, depth-1)
	case kind == 1 && depth > 0:
		return randomObject(random, depth-1)
	case kind == 2:
		return random.IntN(100)
	}
	return awkwardText(random)
}

// spellings gives a value's JSON without white space, and with it.
func spellings(t *testing.T, value any) [][]byte {
	t.Helper()
	compact, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, compact, " ", "\t"); err != nil {
		t.Fatal(err)
	}
	return [][]byte{compact, indented.Bytes()}
}

func TestSplittingAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		for _, text := range spellings(t, randomObject(random, 2)) {
			var want map[string]json.RawMessage
			if err := json.Unmarshal(text, &want); err != nil {
				t.Fatal(err)
			}
			members := jsontext.Members(text)
			if len(members) != len(want) {
				t.Fatalf("%s has %d members, want %d", text, len(members), len(want))
			}
			for _, m := range members {
				if !bytes.Equal(m.Value, want[m.Key]) {
					t.Fatalf("%q of %s is %s, want %s", m.Key, text, m.Value, want[m.Key])
				}
			}
		}
		for _, text := range spellings(t, randomList(random, 2)) {
			var want []json.RawMessage
			if err := json.Unmarshal(text, &want); err != nil {
				t.Fatal(err)
			}
			items := jsontext.Items(text)
			if len(items) != len(want) {
				t.Fatalf("%s has %d items, want %d", text, len(items), len(want))
			}
			for i, item := range items {
				if !bytes.Equal(item, want[i]) {
					t.Fatalf("item %d of %s is %s, want %s", i, text, item, want[i])
				}
			}
		}
	}
}

func TestDamagedTextIsJudgedAsTheStandardLibraryJudgesIt(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	const marks = `"\,:[]{}0-.eu `
	for range 20000 {
		text := spellings(t, randomValue(random, 1))[0]
		text = bytes.ReplaceAll(text, []byte("é"), []byte("e"))
		text[random.IntN(len(text))] = marks[random.IntN(len(marks))]
		if _, err := jsontext.Clean(text); (err == nil) != json.Valid(text) {
			t.Fatalf("Clean(%s) gave %v, and the standard library's verdict is %t", text, err, json.Valid(text))
		}
		if split := len(jsontext.Members(text)) + len(jsontext.Items(text)); split > len(text) {
			t.Fatalf("%s has %d parts", text, split)
		}
	}
}
