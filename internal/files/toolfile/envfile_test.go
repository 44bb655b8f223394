package toolfile

import (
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
