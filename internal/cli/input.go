package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// maxInput is the most that any coordinator can be set to accept.
const maxInput = 256 << 20

// interruptibleReader lets Ctrl-C end a read from a terminal or a pipe. It leaves its source alone
// until it is first read.
type interruptibleReader struct {
	ctx    context.Context
	source io.Reader
	pipe   *io.PipeReader
}

func (r *interruptibleReader) Read(p []byte) (int, error) {
	if r.pipe == nil {
		var feed *io.PipeWriter
		r.pipe, feed = io.Pipe()
		context.AfterFunc(r.ctx, func() { feed.CloseWithError(context.Cause(r.ctx)) })
		go func() {
			_, err := io.Copy(feed, r.source)
			feed.CloseWithError(err)
		}()
	}
	return r.pipe.Read(p)
}

func (s *session) takeStdin(what string) (io.Reader, error) {
	stdin := s.stdin
	s.stdin = nil
	if stdin == nil {
		return nil, usagef("%s cannot come from standard input, which another argument has taken", what)
	}
	return stdin, nil
}

// readJSON resolves an argument that is JSON text, @FILE, or - for standard input. An argument
// that was left out gives nil.
func (s *session) readJSON(what, arg string) (json.RawMessage, error) {
	var source io.Reader = strings.NewReader(arg)
	var err error
	advice := `; pass JSON such as '{"key":"value"}' or '"text"', or @FILE, or - for standard input`
	switch path, isFile := strings.CutPrefix(arg, "@"); {
	case arg == "":
		return nil, nil
	case arg == "-":
		source, err = s.takeStdin(what)
		if err != nil {
			return nil, err
		}
		what += " on standard input"
		advice = ""
	case isFile:
		file, err := os.Open(path)
		if err != nil {
			return nil, usagef("%s: %v", what, err)
		}
		defer file.Close()
		source = file
		what += " in " + path
		advice = ""
	}
	decoded := transform.NewReader(source, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxInput+1))
	switch {
	case err != nil:
		return nil, usagef("%s: %v", what, err)
	case len(text) > maxInput:
		return nil, usagef("%s is over %s, which no mesh accepts", what, humanize.IBytes(maxInput))
	case !utf8.Valid(text) || bytes.Contains(text, []byte{0}):
		return nil, usagef("%s is not UTF-8, or UTF-16 with a byte-order mark; save it as UTF-8", what)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, usagef("%s is empty", what)
	}
	err = json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
		return nil, usagef("%s is not JSON: %v on line %d%s", what, syntax, line, advice)
	}
	text, err = jsontext.Clean(text)
	if err != nil {
		return nil, usagef("%s: %v", what, err)
	}
	return text, nil
}

// readObject is readJSON for an object, whose members stay JSON text.
func (s *session) readObject(what, arg string) (map[string]any, error) {
	text, err := s.readJSON(what, arg)
	if text == nil {
		return nil, err
	}
	if text[0] != '{' {
		return nil, usagef("%s must be a JSON object, not %s", what, jsontext.Kind(text[0]))
	}
	object := map[string]any{}
	for _, member := range jsontext.Members(text) {
		object[member.Key] = json.RawMessage(member.Value)
	}
	return object, nil
}

// optional keeps absent JSON from becoming a non-nil any.
func optional(text json.RawMessage) any {
	if text == nil {
		return nil
	}
	return text
}
