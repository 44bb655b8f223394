package filesearch

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/stepmesh/stepmesh/internal/messages/conversation"
)

const (
	// MaxChars is the most characters of a tool's result that a model is shown.
	MaxChars = 80_000
	// MaxLineChars is where a line is cut in a preview or a search.
	MaxLineChars = 1000
	// MaxMatches is a search's default limit.
	MaxMatches = 1000
)

// Text decodes a file, unless it is binary.
func Text(content []byte) (string, bool) {
	return strings.ToValidUTF8(strings.TrimPrefix(string(content), "\ufeff"), "\ufffd"), bytes.IndexByte(content, 0) < 0
}

// Lines splits a text, leaving out the line breaks.
func Lines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	return lines
}

// Cut shortens a result that is too long to show, and says so.
func Cut(text string) string {
	if utf8.RuneCountInString(text) <= MaxChars {
		return text
	}
	return conversation.Head(text, MaxChars-100) + "\n[The output was cut here. Ask for less at once.]"
}

// Grep collects the matches of a search.
type Grep struct {
	mode        string
	limit, left int
	matches     func(line string) bool
	out         []string
}

// NewGrep starts a search for at most limit lines, or the default if it is 0.
func NewGrep(mode string, limit int, matches func(line string) bool) (*Grep, error) {
	if mode != "" && mode != "files_with_matches" && mode != "count" && mode != "content" {
		return nil, fmt.Errorf("output_mode is '%s'; use files_with_matches, count or content", mode)
	}
	if limit <= 0 {
		limit = MaxMatches
	}
	return &Grep{mode: mode, limit: limit, left: limit, matches: matches}, nil
}

// Search adds a file's matches, and reports whether there is room for more.
func (g *Grep) Search(name string, content []byte) bool {
	text, readable := Text(content)
	if !readable {
		return true
	}
	var found []string
	for i, line := range Lines(text) {
		if !g.matches(line) {
			continue
		}
		g.left--
		if g.left < 0 {
			break
		}
		found = append(found, fmt.Sprintf("  %d: %s", i+1, conversation.Head(line, MaxLineChars)))
		if g.mode != "count" && g.mode != "content" {
			break
		}
	}
	switch {
	case len(found) == 0:
	case g.mode == "count":
		g.out = append(g.out, fmt.Sprintf("%s: %d", name, len(found)))
	case g.mode == "content":
		g.out = append(append(g.out, name+":"), found...)
	default:
		g.out = append(g.out, name)
	}
	return g.left >= 0
}

func (g *Grep) String() string {
	text := strings.Join(g.out, "\n")
	if text == "" {
		return "No matches found"
	}
	if g.left < 0 {
		text += fmt.Sprintf("\n[The search stopped after %d matches.]", g.limit)
	}
	return Cut(text)
}
