package toolfile

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const token = "s3cret/token+value"

func load(t *testing.T, text string) (*File, error) {
	t.Helper()
	t.Setenv("API_TOKEN", token)
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"f": text, ".env": "\uFEFF# note\r\nFROM_FILE=\"a b\"\r\nPORT=1\r\n"} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load("f")
}

func TestOtherProgramsFiles(t *testing.T) {
	t.Setenv("DATA_DIR", "/srv/some/data")
	for _, c := range []struct{ name, text, want, warning string }{
		{"Claude Desktop", `{"globalShortcut": "", "preferences": {"a": 1},
			"mcpServers": {"files": {"command": "npx", "args": ["-y", "C:\\Users\\é", "$${x} $HOME"], ` +
			`"env": {"N": 5, "B": true}}}}`,
			`files npx ["-y" "C:\\Users\\é" "${x} $HOME"] map[B:true N:5] <nil> map[] [] []`, ""},
		{
			"Cursor",
			`{"mcpServers": {"off": {"command": "${UNSET}", "disabled": true}, ` +
				`"on": {"url": "https://${HOST_NAME:-example.test}/mcp", ` +
				`"headers": {"A": "Bearer ${env:API_TOKEN}"}}}}`,
			`on  [] map[] https://example.test/mcp map[A:Bearer ` + token + `] [] []`,
			"",
		},
		{
			"VS Code",
			"{\n\t// A comment, with a \"quote.\n\t\"inputs\": [{\"id\": \"api-token\"}], /* and\nanother */\n" +
				`"servers": {"s": {"type": "stdio", "command": "x", "args": ["a//b,]", "${DATA_DIR}",], ` +
				`"envFile": "${workspaceFolder}/.env", ` +
				`"env": {"PORT": "2", "K": "${input:api-token}"},},}}`,
			`s x ["a//b,]" "/srv/some/data"] map[FROM_FILE:a b K:` + token + ` PORT:2] <nil> map[] [] []`,
			"",
		},
		{
			"Cline",
			`{"mcpServers": {"s": {"command": "x", "autoApprove": [], "transportType": "stdio", "disabledTools": ["rm"],
"timeout": 60}}}`,
			`s x [] map[] <nil> map[] [] [rm]`,
			"f:2:1: the timeout is ignored",
		},
		{
			"Copilot",
			`{"mcpServers": {"s": {"type": "local", "command": "x", "tools": ["a"], "sandboxEnabled": true}}}`,
			`s x [] map[] <nil> map[] [a] []`,
			`"sandboxEnabled" means nothing`,
		},
	} {
		for _, text := range []string{c.text, "\uFEFF" + strings.ReplaceAll(c.text, "\n", "\r\n")} {
			file, err := load(t, text)
			if err != nil || len(file.Servers) != 1 {
				t.Fatalf("%s: got %+v, %v", c.name, file, err)
			}
			s := file.Servers[0]
			got := fmt.Sprintf("%s %s %q %v %v %v %v %v",
				s.Name, s.Command, s.Args, s.Env, s.URL, s.Headers, s.Include, s.Exclude)
			if got != c.want {
				t.Errorf("%s: got %s", c.name, got)
			}
			warned := strings.Join(file.Warnings, "\n")
			if !strings.Contains(warned, c.warning) || c.warning == "" && warned != "" {
				t.Errorf("%s: warned %q", c.name, warned)
			}
		}
	}
}

func TestSettingsComeFromTheLevelAbove(t *testing.T) {
	file, err := load(t, `
pool: top
timeout: 1m
mcpServers:
  s: {command: x, cwd: sub, unsafe_to_repeat: true, concurrency: 3, `+
		`tools: {read: {unsafe_to_repeat: false, pool: own}}}`)
	if err != nil {
		t.Fatal(err)
	}
	s := file.Servers[0]
	read := s.Tools["read"]
	if read.Pool != "own" || time.Duration(read.Timeout) != time.Minute || read.Concurrency != 3 ||
		*read.UnsafeToRepeat {
		t.Errorf("got %+v", read)
	}
	if dir, _ := filepath.Abs("sub"); s.Settings.Pool != "top" || !*s.Settings.UnsafeToRepeat || s.Dir != dir {
		t.Errorf("got %+v", s)
	}
}

func TestWhatIsHidden(t *testing.T) {
	t.Setenv("DATA_DIR", "/srv/some/data")
	t.Setenv("DATABASE", "postgres://me:the-password@db/x")
	file, err := load(t, `mcpServers: {s: {command: x, args: ["${DATA_DIR}", "${DATABASE}", "${API_TOKEN}"], `+
		`env: {GITHUB_PAT: written-out, MODE: read-only}}}`)
	if err != nil {
		t.Fatal(err)
	}
	const text = "/srv/some/data the-password written-out read-only " + token
	if got := file.Servers[0].Secrets.Results.Text(text); got != "/srv/some/data [hidden] [hidden] read-only [hidden]" {
		t.Errorf("a result has %s", got)
	}
	if got := file.Servers[0].Secrets.Reports.Text(text); got != "[hidden] [hidden] [hidden] read-only [hidden]" {
		t.Errorf("a log has %s", got)
	}
}

func TestSecretsThatAreWrittenOutAreHidden(t *testing.T) {
	file, err := load(t, `mcpServers: {s: {command: x, args: [--api-key, first-one, --token=second-one, `+
		`"Authorization: Bearer third-one", --mode, read-only, "http://me:fourth-one@h"]}}`)
	if err != nil {
		t.Fatal(err)
	}
	text := "first-one second-one third-one read-only " + base64.StdEncoding.EncodeToString([]byte("me:fourth-one"))
	if got := file.Servers[0].Secrets.Reports.Text(text); got != "[hidden] [hidden] [hidden] read-only [hidden]" {
		t.Errorf("a log has %s", got)
	}
}

func TestMistakesHaveTheirPlace(t *testing.T) {
	const server, endpoint = "mcpServers:\n  s:\n    ", "http:\n  t:\n    "
	for text, want := range map[string]string{
		"mcpservers: {}": `f:1:1: unknown key "mcpservers"; did you mean "mcpServers"?`,
		"{}":             "f:1:1: there is nothing to host",
		"[]":             "f:1:1: expected an object, but got a list",
		"mcpServers: []": "f:1:1: expected an object",
		server + "command: x\n    unsafeToRepaet: true": `f:4:5: unknown key "unsafeToRepaet"; ` +
			`did you mean "unsafe_to_repeat"?`,
		server + "args: [a]":                                "f:2:3: the server \"s\" needs exactly one of",
		server + "command: x\n    args: a b":                "f:4:5: expected a list",
		server + "command: x\n    args: [a, '${NOT_SET}']":  "f:4:15: the environment variable NOT_SET is not set",
		server + "command: ${a b}":                          "f:3:5: a reference must be",
		server + "command: x\n    type: http":               "f:4:5: the type must be",
		server + "command: x\n    timeout: soon":            "f:4:5: expected a time",
		server + "command: x\n    concurrency: -1":          "f:4:5: expected a whole number",
		server + "command: x\n    prefix: a.":               `f:4:5: "a." cannot name a tool`,
		server + "command: x\n    tools: {a: {timout: 1s}}": `f:4:17: unknown key "timout"`,
		server + "url: ftp://${API_TOKEN}":                  "f:3:5: it must be an http or https URL",
		endpoint + "url: http://{host}/x": "f:3:5: the url of \"t\": it must be an http or https URL, " +
			"with a fixed host",
		endpoint + "url: http://h{rest}":                        "with a fixed host",
		endpoint + "url: http://h/?q={q}":                       "only the path may name an argument",
		endpoint + "url: http://h/{id":                          "has no partner",
		endpoint + "url: http://h\n    method: FETCH":           "f:4:5: the method must be",
		endpoint + "url: http://h\n    timeout: 5":              "f:4:5: expected a time",
		endpoint + "url: http://h\n    headers: {A: \"x\\ny\"}": `f:4:15: the header "A"`,
		endpoint + "url: http://h\n    schema: {type: thing}":   "f:4:5: the schema of tool \"t\" is not valid",
		endpoint + "url: http://h/{id}\n    schema: {}":         `f:4:5: the schema has no property "id"`,
		endpoint + "url: http://h\n    max_response: 1GiB":      "f:4:5: expected a size",
		"http:\n  a b: {url: 'http://h'}":                       `f:2:3: "a b" cannot name a tool`,
	} {
		_, err := load(t, text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}
