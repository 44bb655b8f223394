package cli

import (
	"bufio"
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
	k := &keyboard{
		session:    s,
		lines:      make(chan string),
		interrupts: make(chan os.Signal, 1),
		echoed:     err == nil && info.Mode()&os.ModeCharDevice != 0,
	}
	signal.Notify(k.interrupts, os.Interrupt)
	go func() {
		defer close(k.lines)
		scanner := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
		scanner.Buffer(nil, maxInput)
		for scanner.Scan() {
			k.lines <- scanner.Text()
		}
		k.failure = scanner.Err()
	}()
	return k
}

// ask reads a line. It returns io.EOF if the user leaves, and exitInterrupted on Ctrl-C.
func (k *keyboard) ask(ctx context.Context, prompt string) (string, error) {
	for {
		k.out.endLine()
		if !k.JSON {
			k.notes.write(oneLine(prompt))
		}
		select {
		case <-ctx.Done():
			return "", exitInterrupted
		case <-k.interrupts:
			return "", exitInterrupted
		case line, ok := <-k.lines:
			if ok && k.echoed {
				k.notes.midLine = false
			}
			k.notes.endLine()
			switch {
			case !ok && k.failure != nil:
				return "", k.failure
			case !ok || strings.TrimSpace(line) == "/quit":
				return "", io.EOF
			case utf8.ValidString(line):
				return line, nil
			}
			k.notes.line("That line is not UTF-8 text, and was not sent.")
		}
	}
}

// onInterrupt starts first on a Ctrl-C, and calls leave on a second, unless ctx has ended by then.
func (k *keyboard) onInterrupt(ctx context.Context, leave context.CancelCauseFunc, first func()) {
	select {
	case <-k.interrupts:
		go first()
	case <-ctx.Done():
		return
	}
	select {
	case <-k.interrupts:
		leave(exitInterrupted)
	case <-ctx.Done():
	}
}
