package fields_test

import (
	"slices"
	"testing"

	"github.com/stepmesh/stepmesh/coordinator/internal/items/fields"
)

// The Python SDK's tests compare random values and paths with LangGraph itself.
func TestTexts(t *testing.T) {
	const book = `{"title":"Nuts","by":{"name":"Ada","born":1815},` +
		`"parts":[{"text":"one"},{"text":"two"},{}],"none":null}`
	for _, c := range []struct {
		value, path string
		want        []string
	}{
		{book, "title", []string{"Nuts"}},
		{book, "by.born", []string{"1815"}},
		{book, "by", []string{`{"born": 1815, "name": "Ada"}`}},
		{book, "by.*", []string{"Ada", "1815"}},
		{book, "parts[*].text", []string{"one", "two"}},
		{book, "parts.*.text", []string{"one", "two"}},
		{book, "parts[0].text", []string{"one"}},
		{book, "parts[-2].text", []string{"two"}},
		{book, "{title, by.name,missing,title}", []string{"Nuts", "Ada"}},
		{book, "parts[3]", nil},
		{book, "parts[", nil},
		{book, "by[*]", nil},
		{book, "none", nil},
		{`{"z":"\u00e9<\u001f\n","a":[1.0,1E22,true,null,1e-7,2.50,9007199254740993]}`, "$",
			[]string{`{"a": [1.0, 1e+22, true, null, 1e-07, 2.5, 9007199254740993], "z": "é<\u001f\n"}`}},
		{`[true,1e2,"\ud800"]`, "*", []string{"True", "100.0", "\uFFFD"}},
		{`"text"`, "$", []string{`"text"`}},
		{`{"t":{"$t":"tuple","v":[1,2]},"m":{"$t":"map","v":[[10,1],[2,{"$t":"float","v":"nan"}]]}}`, "$",
			[]string{`{"m": {"2": NaN, "10": 1}, "t": [1, 2]}`}},
		{`{"at":{"$t":"date","v":"2020-01-01"}}`, "$", []string{`{"at": "2020-01-01"}`}},
		{`{"at":{"$t":"date","v":"2020-01-01"},"t":{"$t":"tuple","v":["a"]}}`, "*", nil},
		{`{"$t":"map","v":[["$t","date"],["v","mine"]]}`, "v", []string{"mine"}},
		{`{"$t":"no tag","v":"mine"}`, "v", []string{"mine"}},
	} {
		got, fits := fields.Texts([]byte(c.value), []string{c.path}, 1000)
		if !fits || !slices.Equal(got, c.want) {
			t.Errorf("%s of %s: got %q, want %q", c.path, c.value, got, c.want)
		}
	}
}
