package main

import (
	"runtime"
	"testing"
)

func TestBashCompletes(t *testing.T) {
	t.Parallel()
	s := shell{t: t}
	script := s.ok("completion", "bash").stdout.String() +
		`COMP_WORDS=("$0" "$@"); COMP_CWORD=$#; _stepmesh "$0" "${@: -1}"; echo "${COMPREPLY[*]}"`
	for want, words := range map[string][]string{
		"history\n":                             {"his"},
		"list create revoke\n":                  {"tokens", ""},
		"--token --token-file --token-budget\n": {"run", "g", "--tok"},
		"text json\n":                           {"dev", "--log-format", ""},
		"\n":                                    {"dev", "--data", ""},
	} {
		got := s.spawn("bash", append([]string{"-c", script, binary}, words...)...).ends(0).stdout.String()
		if got != want {
			t.Errorf("%q completes to %q, want %q", words, got, want)
		}
	}
}

func TestVersion(t *testing.T) {
	t.Parallel()
	expect(t, shell{t: t}.json("0.go", "version"), `"`+runtime.Version()+`"`)
}
