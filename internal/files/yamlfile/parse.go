package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

var (
	syntaxError = regexp.MustCompile(`^yaml: (?:line \d+: )?`)
	jsonString  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

	stringOrComment    = regexp.MustCompile(jsonString.String() + `|//.*|(?s:/\*.*?(?:\*/|$))`)
	stringOrFinalComma = regexp.MustCompile(jsonString.String() + `|,\s*[\]}]`)
	notLineBreak       = regexp.MustCompile(`[^\r\n]`)

	leadingZero = regexp.MustCompile(`^[-+]?0[0-9_]+$`)
)

// parse returns an error whose text follows the file's name.
func parse(text []byte) (*yaml.Node, error) {
	if plain := withoutComments(text); json.Valid(plain) {
		text = plain
		// JSON is YAML, but for its surrogate pairs, `\/` and tabs.
		text = jsonString.ReplaceAllFunc(text, func(quoted []byte) []byte {
			s, _ := jsontext.Unquote(quoted)
			return fmt.Appendf(nil, "%q", s)
		})
		text = bytes.ReplaceAll(text, []byte("\t"), []byte(" "))
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root *yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errEmpty
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explain(err, text)
		case document.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, fmt.Errorf(":%d: a second document starts here; a file holds one", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// unseen are mistakes that are hard to see, and that the library's messages do not name.
var unseen = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`^ *\t`), "is indented with a tab; use spaces"},
	{regexp.MustCompile(`[:-]\x{a0}|^ *\x{a0}`), "has a no-break space; use a plain one"},
	{regexp.MustCompile("^```"), "is a Markdown fence; take it out"},
}

func explain(fault error, text []byte) error {
	number := lineOf(fault, text)
	message := syntaxError.ReplaceAllString(fault.Error(), "")
	if strings.HasPrefix(message, "unknown anchor") { // the library quotes its name, which may be a secret
		return fmt.Errorf(":%d: a value that starts with * is an alias, but it names no anchor; %s", number, quoteIt)
	}
	lines := bytes.SplitN(text, []byte("\n"), number+1)
	// The library may notice a mistake only on the next line.
	for i := max(number-2, 0); i < min(number, len(lines)); i++ {
		for _, mistake := range unseen {
			if mistake.pattern.Match(lines[i]) {
				return fmt.Errorf(":%d: %s; line %d %s", number, message, i+1, mistake.advice)
			}
		}
	}
	if number > 0 && number <= len(lines) && startsWithSign.Match(lines[number-1]) {
		return fmt.Errorf(":%d: %s; a value starts with a sign that YAML reserves, so %s", number, message, quoteIt)
	}
	return fmt.Errorf(":%d: %s", number, message)
}

// lineOf finds the line of a syntax error: the first up to which the text has that error. The
// library's own is often missing, or is the one before the enclosing block.
func lineOf(fault error, text []byte) int {
	ends := []int{0}
	for line := range bytes.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	return sort.Search(len(ends)-1, func(lines int) bool {
		decoder := yaml.NewDecoder(bytes.NewReader(text[:ends[lines]]))
		for {
			if err := decoder.Decode(&yaml.Node{}); err != nil {
				return err.Error() == fault.Error()
			}
		}
	})
}

// withoutComments blanks the comments and final commas that editors allow in JSON. What is left
// keeps its place.
func withoutComments(text []byte) []byte {
	text = stringOrComment.ReplaceAllFunc(text, func(found []byte) []byte {
		if found[0] == '"' {
			return found
		}
		return notLineBreak.ReplaceAll(found, []byte(" "))
	})
	return stringOrFinalComma.ReplaceAllFunc(text, func(found []byte) []byte {
		if found[0] == '"' {
			return found
		}
		return append([]byte(" "), found[1:]...)
	})
}

// converter writes YAML as JSON, and remembers the first fault.
type converter struct {
	file   *File
	text   []byte
	values int
	err    error
}

// count adds a value to the tally, and sets err once a limit is passed.
func (c *converter) count(node *yaml.Node, depth int) {
	c.values++
	if c.err == nil && (c.values > maxValues || depth > maxDepth || len(c.text) > 4*maxBytes) {
		const format = "the file nests deeper than %d, or is too large once its aliases are expanded"
		c.err = c.file.at(node, format, maxDepth)
	}
}

func (c *converter) value(node *yaml.Node, depth int) {
	c.count(node, depth)
	if c.err != nil {
		return
	}
	node = resolved(node)
	switch node.Kind {
	case yaml.MappingNode:
		c.text = append(c.text, '{')
		c.members(node, map[string]bool{}, depth)
		c.text = append(c.text, '}')
	case yaml.SequenceNode:
		c.text = append(c.text, '[')
		for i, item := range node.Content {
			if i > 0 {
				c.text = append(c.text, ',')
			}
			c.value(item, depth+1)
		}
		c.text = append(c.text, ']')
	default:
		c.scalar(node)
	}
}

// members writes the keys that are not taken, and then those of the mappings merged in with <<.
func (c *converter) members(node *yaml.Node, taken map[string]bool, depth int) {
	own := map[string]bool{}
	var merged []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		key := resolved(pair[0])
		if key.ShortTag() == "!!bool" {
			key.Value = strings.ToLower(key.Value)
		}
		value := pair[1]
		c.count(key, depth)
		switch {
		case c.err != nil:
			return
		case key.Kind != yaml.ScalarNode:
			c.err = c.file.at(key, "a key must be text")
		case key.ShortTag() == "!!merge" && resolved(value).Kind == yaml.SequenceNode:
			merged = append(merged, resolved(value).Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case own[key.Value]:
			c.err = c.file.at(key, "the key %q is given twice", key.Value)
		case !taken[key.Value]:
			own[key.Value] = true
			taken[key.Value] = true
			c.text = jsontext.AppendKey(c.text, key.Value)
			c.value(value, depth+1)
		}
	}
	for _, other := range merged {
		c.count(other, depth)
		if c.err != nil {
			return
		}
		if resolved(other).Kind != yaml.MappingNode {
			c.err = c.file.at(other, "<< merges mappings only")
			return
		}
		c.members(resolved(other), taken, depth+1)
	}
}

func (c *converter) scalar(node *yaml.Node) {
	tag := node.ShortTag()
	switch {
	case tag == "!!str" || tag == "!!timestamp":
		c.text = append(c.text, jsontext.Quote(node.Value)...)
		return
	case leadingZero.MatchString(node.Value):
		// It may be meant as a postcode, as decimal or as octal, and YAML's versions differ on the last two.
		c.err = c.file.at(node, "the value starts with a zero; quote it if it is text, or else leave the zero out")
		return
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(node.Value)):
		c.text = append(c.text, node.Value...)
		return
	}
	var v any
	err := node.Decode(&v)
	text, unfit := jsontext.Marshal(v)
	c.text = append(c.text, text...)
	if err != nil || unfit != nil {
		c.err = c.file.at(node, "JSON cannot hold the value; quote it")
	}
}
