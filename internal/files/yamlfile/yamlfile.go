// Package yamlfile reads the YAML and JSON files that people write, and reports each mistake with
// its place.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxBytes = 4 << 20
	// maxValues bounds a file with its aliases expanded.
	maxValues = 1_000_000
	maxDepth  = 200
)

// File is a parsed file.
type File struct {
	Name string
	// JSON is the content, with numbers and key order as written.
	JSON json.RawMessage
	root *yaml.Node
}

// Read parses a file.
func Read(path string) (*File, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return Parse(path, source)
}

// ReadText reads a file in another format, with the same encodings and limit. It gives UTF-8 without a NUL.
func ReadText(path string) ([]byte, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return readText(path, source)
}

func readText(name string, source io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case len(text) > maxBytes:
		return nil, fmt.Errorf("%s is over the limit of %d bytes", name, maxBytes)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, fmt.Errorf("%s is not UTF-8, or UTF-16 with a byte-order mark; save it as UTF-8", name)
	}
	return text, nil
}

// Parse is Read for a file that is open.
func Parse(name string, source io.Reader) (*File, error) {
	text, err := readText(name, source)
	if err != nil {
		return nil, err
	}
	f := &File{Name: name}
	f.root, err = parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s%w", name, err)
	}
	if err := f.checkSigns(); err != nil {
		return nil, err
	}
	converter := converter{file: f}
	const topLevel = 0
	converter.value(f.root, topLevel)
	f.JSON = converter.text
	return f, converter.err
}

// Load reads a file into target, by its `json` tags. An unknown key is an error.
func Load(path string, target any) (*File, error) {
	f, err := Read(path)
	if err != nil {
		return nil, err
	}
	return f, f.Decode(target)
}

// Path leads to a value: each step is a key, or a position in a list.
type Path []any

// To is the path with more steps.
func (p Path) To(steps ...any) Path { return append(p[:len(p):len(p)], steps...) }

// Errorf is an error that starts with FILE:LINE:COLUMN. A path that leads nowhere stands for as
// much of it as exists.
func (f *File) Errorf(path Path, format string, args ...any) error {
	place := f.root
	value := f.root
	for _, step := range path {
		key, next := child(value, step)
		if next == nil {
			break
		}
		place = key
		value = next
	}
	return f.at(place, format, args...)
}

// spelling returns a scalar as it was written, given its JSON.
func (f *File) spelling(path Path, text []byte) string {
	value := f.root
	for _, step := range path {
		_, value = child(value, step)
		if value == nil {
			return string(text)
		}
	}
	return resolved(value).Value
}

func (f *File) at(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d:%d: %w", f.Name, node.Line, node.Column, fmt.Errorf(format, args...))
}

// child returns a member's key and value, or an item twice.
func child(node *yaml.Node, step any) (key, value *yaml.Node) {
	name := fmt.Sprint(step)
	node = resolved(node)
	if node.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i]
		}
	}
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == name {
			return node.Content[i], node.Content[i+1]
		}
	}
	return nil, nil
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

var errEmpty = errors.New(" is empty")
