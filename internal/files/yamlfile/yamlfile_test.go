package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/internal/files/yamlfile"
)

func TestContent(t *testing.T) {
	for text, want := range map[string]string{
		"b: 1.0\na: 123456789012345678901234567890":       `{"b":1.0,"a":123456789012345678901234567890}`,
		"a: [0x10, ~, no, 2024-01-02, '1']":               `{"a":[16,null,"no","2024-01-02","1"]}`,
		"a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}":           `{"a":{"p":1,"q":2},"b":{"q":3,"p":1}}`,
		"---\na: |\r\n  one\r\n  two\r\n---\n":            `{"a":"one\ntwo\n"}`,
		"{\n\t\"a\\/b\": \"\\ud83d\\ude00\\t\\u0000\"\n}": `{"a/b":"😀\t\u0000"}`,
		"\xff\xfea\x00:\x00 \x00\xe9\x00":                 `{"a":"é"}`,
	} {
		if f, err := yamlfile.Parse("f", strings.NewReader(text)); err != nil || string(f.JSON) != want {
			t.Errorf("%q gave %+v, %v; want %s", text, f, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	for text, want := range map[string]string{
		"# nothing\n":                      "f is empty",
		"a: \xe9":                          "f is not UTF-8",
		"a: 1\n---\nb: 2":                  "f:2: a second document",
		"a: .inf":                          "f:1:4: JSON cannot hold",
		"a: &x [*x]":                       "nests deeper",
		"a: &x {<<: *x}":                   "nests deeper",
		bomb:                               "too large once its aliases are expanded",
		"a: " + strings.Repeat("x", 5<<20): "over the limit",
	} {
		if _, err := yamlfile.Parse("f", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %q", text, err, want)
		}
	}
}
