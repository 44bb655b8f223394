package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"golang.org/x/term"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// screen is an output that text from users cannot take over: every method but write escapes the
// characters that a terminal would act on.
type screen struct {
	w io.Writer
	// midLine is set while the last line is unfinished.
	midLine bool
	// err is the first failure.
	err error
}

func printsToTerminal() bool { return term.IsTerminal(int(os.Stdout.Fd())) }

func unsafeToPrint(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func replaceUnsafe(text string, escape func(rune) string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if unsafeToPrint(r) {
			out.WriteString(escape(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func goEscape(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

func oneLine(text string) string { return replaceUnsafe(text, goEscape) }

// indented keeps tabs and line breaks, and indents each further line so that it cannot pass for
// one of the command's own.
func indented(text string) string {
	return replaceUnsafe(strings.ReplaceAll(text, "\r\n", "\n"), func(r rune) string {
		switch r {
		case '\n':
			return "\n    "
		case '\t':
			return "\t"
		}
		return goEscape(r)
	})
}

// write starts a new line with text that is known to be safe.
func (s *screen) write(text string) {
	if s.midLine {
		text = "\n" + text
	}
	s.extend(text)
}

// endLine finishes the last line, if it is unfinished.
func (s *screen) endLine() { s.write("") }

func (s *screen) extend(text string) {
	if text == "" || s.err != nil {
		return
	}
	_, s.err = io.WriteString(s.w, text)
	s.midLine = !strings.HasSuffix(text, "\n")
}

func (s *screen) line(format string, args ...any) {
	s.write(oneLine(fmt.Sprintf(format, args...)) + "\n")
}

func (s *screen) paragraph(text string) { s.write(indented(strings.TrimRight(text, "\n")) + "\n") }

// flow adds text to the unfinished line.
func (s *screen) flow(text string) { s.extend(indented(text)) }

// table aligns rows. Empty cells at the end of a row take no room.
func (s *screen) table(rows [][]string) {
	var aligned strings.Builder
	const minWidth, tabWidth, padding, noFlags = 0, 0, 2, 0
	columns := tabwriter.NewWriter(&aligned, minWidth, tabWidth, padding, ' ', noFlags)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = oneLine(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // a Builder never fails
	for line := range strings.Lines(aligned.String()) {
		s.write(strings.TrimRight(line, " \n") + "\n")
	}
}

// json prints a value on one line. See [forJSON] for what becomes of messages.
func (s *screen) json(v any) {
	text, err := jsontext.Marshal(forJSON(v))
	s.writeJSON(text, err)
}

// value prints JSON text for a person to read. It is still JSON.
func (s *screen) value(text []byte) {
	var spread bytes.Buffer
	err := json.Indent(&spread, text, "", "  ")
	s.writeJSON(spread.Bytes(), err)
}

func (s *screen) writeJSON(text []byte, err error) {
	if err != nil && s.err == nil {
		s.err = fmt.Errorf("the mesh sent a value that is not JSON: %w", err)
	}
	// Apart from line breaks, these characters can only be inside strings.
	s.write(replaceUnsafe(string(text), func(r rune) string {
		if r == '\n' {
			return "\n"
		}
		return fmt.Sprintf(`\u%04x`, r)
	}) + "\n")
}
