package toolfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The values are those that python-dotenv gives.
func TestEnvFilesAreReadAsPythonReadsThem(t *testing.T) {
	t.Setenv("HOME", "/home/ann")
	t.Setenv("USER", "ann")
	for text, want := range map[string]string{
		`A=ab$CD9ef`:                   `ab$CD9ef`,
		`A="pa$5word"`:                 `pa$5word`,
		`A='pa$$word$'`:                `pa$$word$`,
		`A=a$$b${`:                     `a$$b${`,
		`A=$HOME`:                      `$HOME`,
		`A=${HOME}/data`:               `/home/ann/data`,
		`A="${UNSET_HERE:-x y}${NOR}"`: `x y`,
		"USER=bob\nA=${USER}@host":     `bob@host`,
		"HOME=${HOME}/x\nA=1":          `1`,
		"B=a$b # c\nA=${B}":            `a$b`,
		`A= # fill in`:                 ``,
		"A=\nB=1":                      ``,
		"A=b\t# one # two":             `b`,
		`A=ab#cd`:                      `ab#cd`,
		`A=#fff`:                       `#fff`,
		`A="a # b" # c`:                `a # b`,
		`A="say \"hi\""`:               `say "hi"`,
		`A="C:\Users\me"`:              `C:\Users\me`,
		`A=C:\new`:                     `C:\new`,
		"A=\"one\r\ntwo\\n\"\r\n":      "one\ntwo\n",
		"  # a # b\nexport A = é b \r": `é b`,
	} {
		values, err := parseEnv(text)
		if got, set := values["A"]; err != nil || !set || got != want {
			t.Errorf("%q gave %q, %v; want %q", text, values, err, want)
		}
		if home, set := values["HOME"]; set && !strings.HasPrefix(home, "/home/ann") {
			t.Errorf("%q gave %q", text, values)
		}
	}
}

func TestAMistakeInAnEnvFileHasItsLine(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "tools.yaml")
	if err := os.WriteFile(file, []byte("mcpServers: {s: {command: x, envFile: .env}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"A=\"secret77":                         ".env:1: ",
		"# c\n\nA=\"secret77\nB=1\nC=2\n":      ".env:3: ",
		"A=1\r\nB='secret77\r\nC='x'\r\nD=1":   ".env:2: ",
		"A=\"one\ntwo\"\nmy secret77=1\nB=1\n": ".env:3: ",
	} {
		if err := os.WriteFile(filepath.Join(dir, ".env"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(file)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret77") {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
