package corpus_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
	"github.com/stepmesh/stepmesh/test/conformance/internal/corpus"
)

const (
	op   = `{"emit":null}`
	call = `{"call":"invoke","input":null,"omit":["next"],"expect":{"values":{"secret":{"role":"user","id":"*"}}}}`
	good = `{"name":"c","graph":{"channels":{"n":"sum"},"nodes":[{"name":"a","ops":[` + op + `]}],` +
		`"edges":[["__start__","a"]]},"script":[` + call + `]}`
)

func load(t *testing.T, name, text string) ([]*corpus.Case, []error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return corpus.Load(path)
}

func TestLoadTakesWindowsFiles(t *testing.T) {
	cases, problems := load(t, "c.JSON", "\uFEFF"+strings.ReplaceAll(good, ",", ",\r\n")+"\r\n")
	if len(cases) != 1 || problems != nil {
		t.Errorf("got %d cases and %v", len(cases), problems)
	}
	cases, problems = load(t, "c.jsonl", "\uFEFF"+good+"\r\n\r\n"+good)
	if len(cases) != 2 || problems != nil || !strings.HasSuffix(cases[1].Place, "c.jsonl:3") {
		t.Errorf("got %d cases and %v", len(cases), problems)
	}
}

func TestLoadSaysWhereAFileIsBad(t *testing.T) {
	with := func(old, text string) string { return strings.Replace(good, old, text, 1) }
	for _, tc := range []struct{ name, text, says string }{
		{"c.txt", good, "c.txt: not a .json or .jsonl file"},
		{"c.jsonl", "\r\n", "c.jsonl: the file holds no case"},
		{"c.json", "\xff\xfe{\x00", "c.json: the text is not UTF-8"},
		{"c.json", "{\n  \"é\": ?", "c.json:2:8: invalid character '?'"},
		{"c.json", good + "\n" + good, "c.json:2:1: invalid character '{' after top-level value"},
		{"c.jsonl", "\n\n{", "c.jsonl:3:1: unexpected end"},
		{"c.json", "[" + good + "]", "c.json: a case is an object"},
		{"c.json", with(call, ""), "at least one call"},
		{"c.jsonl", with(`"sum"`, `"total"`), `c.jsonl:1: case "c": graph: channel "n" has unknown kind "total"`},
		{"c.json", with(`"edges"`, `"edge"`), `graph: unknown key "edge"`},
		{"c.json", with(`"__start__",`, ``), "edge 0 is not a [from, to] pair"},
		{"c.json", with(`"edges"`, `"routes":[{"from":"a"}],"edges"`), `route 0 has no "to"`},
		{"c.json", with(`"edges"`, `"interrupt_after":"a","edges"`), "breakpoints are a list of names"},
		{"c.json", with(`,"ops":[`+op+`]`, ``), `node "a": it needs either "ops" or "graph"`},
		{"c.json", with(`"ops"`, `"defer":1,"ops"`), `node "a": "defer": unexpected number`},
		{"c.json", with(`"ops"`, `"retry":{},"ops"`), `"max_attempts" must be at least 1`},
		{"c.json", with(op, `{"emit":1,"fail":1}`), `node "a": an op needs exactly one of`},
		{"c.json", with(op, `null`), `node "a": an op needs exactly one of`},
		{"c.json", with(op, `{"emit":[{"$sum":[]}]}`), `node "a": unknown operator "$sum"`},
		{"c.json", with(call, `7`), `case "c": call 0: it is not an object`},
		{"c.json", with(`"invoke"`, `"run"`), `call 0: unknown call "run"`},
		{"c.json", with(`"input":null,`, ``), `either "input" or "command"`},
		{"c.json", with(`"invoke"`, `"stream","modes":["debug"]`), `unknown mode "debug"`},
		{"c.json", with(`"input":null`, `"command":{"resume_map":[[1]]}`), "[interrupt value, answer] pairs"},
		{"c.json", with(`"input":null`, `"input":null,"checkpoint":-1`), `"checkpoint": unexpected number -1`},
		{"c.json", with(`["next"]`, `"next"`), `"omit" is a list`},
		{"c.json", with(call, `{"call":"compile"}`), `it has no "expect" object`},
	} {
		cases, problems := load(t, tc.name, tc.text)
		if cases != nil || len(problems) != 1 || !strings.Contains(problems[0].Error(), tc.says) {
			t.Errorf("got %d cases and %v, want %q", len(cases), problems, tc.says)
		}
	}
}

func TestTheScriptHoldsNoExpectation(t *testing.T) {
	var scripts []string
	for _, text := range []string{good, strings.NewReplacer("secret", "other", `["next"]`, `[]`).Replace(good)} {
		cases, problems := load(t, "c.json", text)
		if problems != nil {
			t.Fatal(problems)
		}
		scripts = append(scripts, fmt.Sprintf("%#v", cases[0].Script))
	}
	if scripts[0] != scripts[1] {
		t.Errorf("the script depends on the expectation:\n%s\n%s", scripts[0], scripts[1])
	}
}

func TestCompare(t *testing.T) {
	cases, problems := load(t, "c.json", good)
	if problems != nil {
		t.Fatal(problems)
	}
	const expected = `call 0 (invoke) values: expected {"secret":{"id":"*","role":"user"}}, got `
	for seen, want := range map[string][]string{
		`{"values":{"secret":{"id":"f00","role":"user"}},"next":["omitted"]}`: nil,
		`{"values":{"secret":{"id":"m1","role":"user"}}}`: {
			expected + `{"secret":{"id":"m1","role":"user"}}`,
		},
		`{"values":{"secret":{"id":"","role":"user"}}}`: {
			expected + `{"secret":{"id":"","role":"user"}}`,
		},
		`{"error":null}`: {`call 0 (invoke) error: expected nothing, got null`, expected + "nothing"},
	} {
		observation, err := canon.Decode([]byte(seen))
		if err != nil {
			t.Fatal(err)
		}
		if got := cases[0].Compare([]canon.Object{observation.(canon.Object)}); !slices.Equal(got, want) {
			t.Errorf("%s differs by %q, want %q", seen, got, want)
		}
	}
}
