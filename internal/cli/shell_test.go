package cli

import (
	"os/exec"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzShellLine(f *testing.F) {
	for _, word := range []string{
		"", "plain", "two words", "it's", `"$HOME" $(exit 1) ~ * \`, "--name=a b", "--name=", "=x", "#!", "\n",
		"-\x1b[2J%s\\c'\"!7", "\u009b\u202e会話\r\n\n",
	} {
		f.Add(word)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if !utf8.ValidString(word) || strings.ContainsRune(word, 0) || len(word) > 1000 {
			return // no command line holds these
		}
		line := shellLine([]string{"printf", "<%s>", word})
		if strings.ContainsFunc(strings.TrimRight(line, "'\n"), unsafeToPrint) {
			t.Errorf("%q is not safe to print", line)
		}
		if got, err := exec.Command("sh", "-c", line).Output(); err != nil || string(got) != "<"+word+">" {
			t.Errorf("%q gave %q and %v, want %q", line, got, err, word)
		}
	})
}
