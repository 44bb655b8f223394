package toolfile

import (
	"os"
	"regexp"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"

	"github.com/stepmesh/stepmesh/internal/files/yamlfile"
)

// Env files are read as python-dotenv reads them. Compose's library differs from that in two ways, which are
// hidden from it behind marks. These hold a NUL, which no text does, and are taken out of the values again.
const (
	// It expands $NAME and $$ too, which would change a password.
	dollarMark = "\x00D"
	// It sees a comment only after a value and a space. So one that it sees goes before each that it might miss.
	valueMark   = "\x00V"
	commentMark = valueMark + " #\x00"
)

var (
	dollar       = regexp.MustCompile(`\$(\{[A-Za-z_]\w*(:-[^}$\n]*)?\})?`)
	afterValue   = regexp.MustCompile(`([^\s"'])([ \t]+#)`)
	plainBreaks  = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	withoutMarks = strings.NewReplacer(dollarMark, "$", commentMark, "", valueMark, "")
)

func parseEnv(text string) (map[string]string, error) {
	text = plainBreaks.Replace(text)
	text = dollar.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$" {
			return dollarMark
		}
		return found
	})
	text = afterValue.ReplaceAllString(text, "${1}"+commentMark+"${2}")
	// The library asks the environment first. This reading finds the names that the file sets by itself.
	own, err := dotenv.UnmarshalWithLookup(text, func(name string) (string, bool) { return "${" + name + "}", true })
	if err != nil {
		return nil, err
	}
	values, err := dotenv.UnmarshalWithLookup(text, func(name string) (string, bool) {
		if value, set := own[name]; set && !strings.Contains(value, "${"+name+"}") {
			return "", false
		}
		return os.Getenv(name), true
	})
	for name, value := range values {
		values[name] = withoutMarks.Replace(value)
	}
	return values, err
}

// badLine finds where the first entry that does not parse begins. The library's own number is that of the line
// where it gave up, which for an open quote may be the last.
func badLine(text string) int {
	// longestEntry bounds the search for a closing quote, in lines.
	const longestEntry = 500
	lines := strings.SplitAfter(plainBreaks.Replace(text), "\n")
	start := 0
	for end := 1; end <= min(len(lines), start+longestEntry); end++ {
		if _, err := parseEnv(strings.Join(lines[start:end], "")); err == nil {
			start = end
		}
	}
	return start + 1
}

func (r *reader) envFile(at path, name string, env map[string]string) {
	text, err := yamlfile.ReadText(name)
	if err != nil {
		r.fail(at, "%v", err)
		return
	}
	values, err := parseEnv(string(text))
	if err != nil {
		// The parser's error quotes the file.
		r.fail(at, "%s:%d: the line is not NAME=VALUE, or has a quote that is not closed", name, badLine(string(text)))
	}
	for key, value := range values {
		env[key] = value
		r.private = append(r.private, value)
	}
}
