package corpus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
	"github.com/stepmesh/stepmesh/test/conformance/internal/script"
)

// Load reads .json files of one case and .jsonl files of one case a line. It returns the good
// cases, and an error that starts with its place for each file or line that is bad.
func Load(paths ...string) (cases []*Case, problems []error) {
	for _, path := range paths {
		sources, err := read(path)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", path, err))
		}
		for _, source := range sources {
			if c, err := source.parse(); err != nil {
				problems = append(problems, err)
			} else {
				cases = append(cases, c)
			}
		}
	}
	return cases, problems
}

// source is the text of one case.
type source struct {
	path string
	// line is 0 if the case is the whole file.
	line int
	text []byte
}

func read(path string) ([]source, error) {
	extension := strings.ToLower(filepath.Ext(path))
	if extension != ".json" && extension != ".jsonl" {
		return nil, errors.New("not a .json or .jsonl file")
	}
	text, err := os.ReadFile(path)
	if pathError, ok := errors.AsType[*os.PathError](err); ok {
		return nil, pathError.Err
	} else if err != nil {
		return nil, err
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("the file holds no case")
	}
	if extension == ".json" {
		return []source{{path: path, text: text}}, nil
	}
	var sources []source
	for i, line := range bytes.Split(text, []byte("\n")) {
		if len(bytes.TrimSpace(line)) > 0 {
			sources = append(sources, source{path: path, line: i + 1, text: line})
		}
	}
	return sources, nil
}

func (s source) place() string {
	if s.line == 0 {
		return s.path
	}
	return fmt.Sprintf("%s:%d", s.path, s.line)
}

// at is the place of the byte at an offset, with its line and column.
func (s source) at(offset int) string {
	before := s.text[:max(offset, 0)]
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return fmt.Sprintf("%s:%d:%d", s.path, max(s.line, 1)+bytes.Count(before, []byte("\n")), column)
}

func (s source) parse() (*Case, error) {
	if !utf8.Valid(s.text) {
		return nil, fmt.Errorf("%s: the text is not UTF-8", s.place())
	}
	var parts struct {
		Name   string            `json:"name"`
		Graph  json.RawMessage   `json:"graph"`
		Script []json.RawMessage `json:"script"`
	}
	err := json.Unmarshal(s.text, &parts)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s: %w", s.at(int(syntax.Offset)-1), err)
	}
	if err != nil || parts.Name == "" || len(parts.Graph) == 0 || parts.Graph[0] != '{' || len(parts.Script) == 0 {
		return nil, fmt.Errorf(
			`%s: a case is an object with a "name", a "graph" and a "script" of at least one call`, s.place())
	}
	c := &Case{Name: parts.Name, Place: s.place()}
	if err := json.Unmarshal(parts.Graph, &c.Script.Graph); err != nil {
		return nil, fmt.Errorf("%s: case %q: graph: %w", c.Place, c.Name, err)
	}
	for i, entry := range parts.Script {
		call, expected, err := split(entry)
		if err != nil {
			return nil, fmt.Errorf("%s: case %q: call %d: %w", c.Place, c.Name, i, err)
		}
		c.Script.Calls = append(c.Script.Calls, call)
		c.expectations = append(c.expectations, expected)
	}
	return c, nil
}

// split parts a script entry into what the player gets and what it must not see.
func split(entry []byte) (call script.Call, expected expectation, err error) {
	entry, err = jsontext.Clean(entry)
	if err != nil {
		return call, expected, err
	}
	if entry[0] != '{' {
		return call, expected, errors.New("it is not an object")
	}
	var arguments []jsontext.Member
	for _, member := range jsontext.Members(entry) {
		switch member.Key {
		case "expect":
			fields, _ := canon.Decode(member.Value) // anything but an object is reported below
			expected.fields, _ = fields.(canon.Object)
		case "omit":
			if err := json.Unmarshal(member.Value, &expected.omit); err != nil {
				return call, expected, errors.New(`"omit" is a list of field names`)
			}
		default:
			arguments = append(arguments, member)
		}
	}
	err = json.Unmarshal(jsontext.Object(arguments...), &call)
	if err == nil && expected.fields == nil {
		err = errors.New(`it has no "expect" object; record one with python -m oracle`)
	}
	return call, expected, err
}
