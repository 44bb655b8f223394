package cli

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// keyboard is a chat's lines of input, and its Ctrl-C.
type keyboard struct {
	*session
	lines chan string
	// failure is set before lines is closed.
	failure    error
	interrupts chan os.Signal
	// echoed says that a terminal shows what is typed, with its line break.
	echoed bool
}

func newKeyboard(s *session, input *os.File) *keyboard {
	info, err := input.Stat()
	k := &keyboard{session: s, lines: make(chan string), interrupts: make(chan os.Signal, 1), echoed: err == nil && info.Mode()&os.ModeCharDevice != 0}
	signal.Notify(k.interrupts, os.Interrupt)
	go func() {
		defer close(k.lines)
		scanner := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
		for scanner.Buffer(nil, maxInput); scanner.Scan(); {
			k.lines <- scanner.Text()
		}
		k.failure = scanner.Err()
	}()
	return k
}

// ask reads a line. It returns io.EOF if the user leaves, and exitInterrupted on Ctrl-C.
func (k *keyboard) ask(ctx context.Context, prompt string) (string, error) {
	for {
		if k.out.write(""); !k.JSON {
			k.notes.write(oneLine(prompt))
		}
		select {
		case <-ctx.Done():
			return "", exitInterrupted
		case <-k.interrupts:
			return "", exitInterrupted
		case line, ok := <-k.lines:
			k.notes.midLine = k.notes.midLine && (!ok || !k.echoed)
			switch k.notes.write(""); {
			case !ok || strings.TrimSpace(line) == "/quit":
				return "", k.ending(ok)
			case utf8.ValidString(line):
				return line, nil
			}
			k.notes.line("That line is not UTF-8 text, and was not sent.")
		}
	}
}

func (k *keyboard) ending(open bool) error {
	if open {
		return io.EOF
	}
	return cmp.Or(k.failure, io.EOF)
}

// onInterrupt starts first on a Ctrl-C, and calls leave on a second, unless ctx has ended by then.
func (k *keyboard) onInterrupt(ctx context.Context, leave context.CancelCauseFunc, first func()) {
	for _, act := range []func(){func() { go first() }, func() { leave(exitInterrupted) }} {
		select {
		case <-k.interrupts:
			act()
		case <-ctx.Done():
			return
		}
	}
}
