package cli

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	bareWord = regexp.MustCompile(`^[\w@+:,./-][\w@+=:,./-]*$`)
	flagName = regexp.MustCompile(`^--[a-z-]+=`)
)

// shellLine joins words so that a POSIX shell splits them into the same words again. The line is
// safe to print on a terminal.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		name := flagName.FindString(word)
		quoted[i] = name + shellWord(word[len(name):])
	}
	return strings.Join(quoted, " ")
}

func shellWord(word string) string {
	if bareWord.MatchString(word) {
		return word
	}
	// A command substitution drops its final newlines, so those are written as they are.
	body := strings.TrimRight(word, "\n")
	if !strings.ContainsFunc(body, unsafeToPrint) {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for _, r := range body {
		// Some shells expand ! inside the double quotes.
		if !unsafeToPrint(r) && !strings.ContainsRune(`\'"!`, r) {
			escaped.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&escaped, `\0%03o`, b)
		}
	}
	quoted := `"$(printf %b '` + escaped.String() + `')"`
	if newlines := word[len(body):]; newlines != "" {
		quoted += "'" + newlines + "'"
	}
	return quoted
}
