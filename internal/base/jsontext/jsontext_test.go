package jsontext_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestCleanKeepsAllButWhiteSpace(t *testing.T) {
	brackets := `"\"` + strings.Repeat("[", 500) + `"`
	wide := "[" + strings.Repeat("{},", 500) + "{}]"
	for text, want := range map[string]string{
		" { \"b\" : 1.50 ,\r\n\t\"a\" : [ null ] } ": `{"b":1.50,"a":[null]}`,
		`[18446744073709551617, -0, 1E+400]`:         `[18446744073709551617,-0,1E+400]`,
		`"<a b> \u00e9 é \/"`:                        `"<a b> \u00e9 é \/"`,
		nested(jsontext.MaxDepth):                    nested(jsontext.MaxDepth),
		brackets:                                     brackets,
		wide:                                         wide,
	} {
		if got, err := jsontext.Clean([]byte(text)); err != nil || string(got) != want {
			t.Errorf("Clean(%.60q) = %.60q, %v; want %.60q", text, got, err, want)
		}
	}
}

func TestCleanRefusesWhatIsNotJSON(t *testing.T) {
	for _, text := range []string{"", " ", "{", "[1,]", "1 2", "NaN", "01", "'a'", "\"\xff\"", "\"a\nb\"", "\uFEFF1"} {
		if got, err := jsontext.Clean([]byte(text)); err == nil {
			t.Errorf("Clean(%q) = %q, want an error", text, got)
		}
	}
	for _, text := range []string{nested(jsontext.MaxDepth + 1), `["\\",` + nested(jsontext.MaxDepth) + "]"} {
		if _, err := jsontext.Clean([]byte(text)); !errors.Is(err, jsontext.ErrTooDeep) {
			t.Errorf("Clean(%.20q) gave %v, want ErrTooDeep", text, err)
		}
	}
}

func TestMembers(t *testing.T) {
	for object, want := range map[string]string{
		`{}`:                           `[]`,
		`{"b":1.0,"a":{"c":[1,"}"]}}`:  `[{b 1.0} {a {"c":[1,"}"]}}]`,
		`{"a":1,"b":null,"\u0061":[]}`: `[{a []} {b null}]`,
		`{"":"\"","x\"y":true}`:        `[{ "\""} {x"y true}]`,
	} {
		if got := fmt.Sprintf("%s", jsontext.Members([]byte(object))); got != want {
			t.Errorf("Members(%s) = %s, want %s", object, got, want)
		}
	}
}

func TestAppendingToAPartLeavesTheWholeAlone(t *testing.T) {
	object := []byte(`{"a":1,"b":2}`)
	list := []byte(`[1,2]`)
	_ = append(jsontext.Members(object)[0].Value, '!')
	_ = append(jsontext.Items(list)[0], '!')
	if string(object) != `{"a":1,"b":2}` || string(list) != `[1,2]` {
		t.Errorf("the texts became %s and %s", object, list)
	}
}

func TestCanonical(t *testing.T) {
	const text, want = `{"b":[1.0,9007199254740993],"\u0061":"\u003c\/"}`, `{"a":"</","b":[1.0,9007199254740993]}`
	if got := jsontext.Canonical([]byte(text)); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestKind(t *testing.T) {
	for text, want := range map[string]string{
		"{}": "an object", "[]": "a list", `""`: "a string",
		"true": "a boolean", "false": "a boolean", "null": "null", "-1": "a number",
	} {
		if got := jsontext.Kind(text[0]); got != want {
			t.Errorf("Kind(%s) = %q, want %q", text, got, want)
		}
	}
}

// FuzzText holds every function to what encoding/json makes of the same text.
func FuzzText(f *testing.F) {
	for _, seed := range []string{
		`{"a":1,"a":2,"b":{"c":[]}}`, `[1,-0,1e9,"]",[[]],{},null,true,false]`,
		` "\ud83d\ude00\n\u0000" `, `{"\\":"\\"}`,
		`"\ud800\u0041"`, `{"\udc00\ud83d\ude00":1}`, `[1,`, "\"\u2028\x7f\"", `null`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		clean, err := jsontext.Clean(text)
		if err != nil {
			return
		}
		if again, err := jsontext.Clean(clean); !json.Valid(text) || err != nil || !bytes.Equal(again, clean) {
			t.Fatalf("Clean(%q) = %q, and then %q, %v", text, clean, again, err)
		}
		rebuilt := clean
		switch s, isString := jsontext.Unquote(clean); {
		case isString != (clean[0] == '"'):
			t.Fatalf("Unquote(%s) reports %t", clean, isString)
		case isString:
			rebuilt = jsontext.Quote(s)
		case clean[0] == '{':
			rebuilt = jsontext.Object(jsontext.Members(clean)...)
		case clean[0] == '[':
			rebuilt = jsontext.List(jsontext.Items(clean))
			if !bytes.Equal(rebuilt, clean) {
				t.Fatalf("the list %s came back as %s", clean, rebuilt)
			}
		}
		if !json.Valid(rebuilt) || !bytes.Equal(jsontext.Canonical(rebuilt), jsontext.Canonical(text)) {
			t.Fatalf("%s came back as %s", clean, rebuilt)
		}
	})
}
