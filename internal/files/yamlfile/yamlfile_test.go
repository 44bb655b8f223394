package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/files/yamlfile"
)

func TestContent(t *testing.T) {
	for text, want := range map[string]string{
		"b: 1.0\na: 123456789012345678901234567890":       `{"b":1.0,"a":123456789012345678901234567890}`,
		"a: [0x10, ~, no, 2024-01-02, '1']":               `{"a":[16,null,"no","2024-01-02","1"]}`,
		"{True: FALSE, 'True': 0.5, 007: '007'}":          `{"true":false,"True":0.5,"007":"007"}`,
		"a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}":           `{"a":{"p":1,"q":2},"b":{"q":3,"p":1}}`,
		"a: [&x 1, *x, !!str 2, '!b', '&c', '*d']":        `{"a":[1,1,"2","!b","&c","*d"]}`,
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
		"a: 01234":                         "f:1:4: the value starts with a zero",
		"a: [-089]":                        "starts with a zero",
		"a:\n\tb: 1":                       "line 2 is indented with a tab",
		"a:\u00a01\nb: 2":                  "line 1 has a no-break space",
		"```yaml\na: 1":                    "line 1 is a Markdown fence",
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

func TestWordsAndTimes(t *testing.T) {
	var got struct {
		Words []yamlfile.Word `json:"words"`
		Times []time.Time     `json:"times"`
	}
	decode := func(text string) error {
		f, err := yamlfile.Parse("f", strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return f.Decode(&got)
	}
	err := decode("words: [True, +49, 0x1F, 1_000, 1.10, a, ~]\n" +
		"times: [2027-03-31, '2027-03-31', 2027-03-31 18:00:00, 2027-03-31T20:00:00+02:00]")
	for i := range got.Times {
		got.Times[i] = got.Times[i].UTC()
	}
	const day = "2027-03-31 00:00:00 +0000 UTC "
	const want = "{[True +49 0x1F 1_000 1.10 a ] [" + day + day +
		"2027-03-31 18:00:00 +0000 UTC 2027-03-31 18:00:00 +0000 UTC]}"
	if text := fmt.Sprint(got); err != nil || text != want {
		t.Errorf("got %s, %v", text, err)
	}
	for _, written := range []string{"31/03/2027", "2027", "''", "2027-02-30"} {
		if err := decode(
			"times: [" + written + "]",
		); err == nil ||
			!strings.Contains(err.Error(), "f:1:9: expected a date") {
			t.Errorf("%s gave %v", written, err)
		}
	}
}

func TestASecretThatYAMLWouldMisreadIsRefusedAndNotShown(t *testing.T) {
	for _, value := range []string{
		"!secret77", "!!secret77", "!a secret77", "!a!secret77", "!secret77^", "&secret77", "&secret77 a",
		"&a@secret77", "&secret77$", "*secret77", "*secret77$", "@secret77", "%secret77", "`secret77", "|secret77",
		">secret77", "0770077",
	} {
		for _, form := range []string{"env:\n  KEY: %s\n  B: b\n", "args:\n  - %s\n  - b\n"} {
			_, err := yamlfile.Parse("f", strings.NewReader(fmt.Sprintf(form, value)))
			said := fmt.Sprint(err)
			if !strings.HasPrefix(said, "f:2:") || !strings.Contains(said, "quote") || strings.Contains(said, "77") {
				t.Errorf("%s gave %v", value, err)
			}
		}
	}
}
