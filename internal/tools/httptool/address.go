package httptool

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

var placeholder = regexp.MustCompile(`\{([^{}/]+)\}`)

// Address is a URL whose path may name arguments, as in /orders/{id}.
type Address struct {
	fixed *url.URL
	// path is as it was written.
	path string
}

// ParseURL takes an http or https URL. Its error does not quote it, since it may hold a secret.
func ParseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("it must be an http or https URL, with a fixed host")
	}
	return parsed, nil
}

// ParseAddress checks a URL with placeholders.
func ParseAddress(text string) (Address, error) {
	fixed, err := ParseURL(text)
	if err != nil {
		return Address{}, err
	}
	if placeholder.MatchString(fixed.RawQuery + fixed.Fragment) {
		return Address{}, errors.New("only the path may name an argument; " +
			"the others join the query or the body by themselves")
	}
	path := fixed.RawPath
	if path == "" {
		path = fixed.EscapedPath()
	}
	if strings.ContainsAny(placeholder.ReplaceAllString(path, ""), "{}") {
		return Address{}, errors.New("a brace in the path has no partner")
	}
	return Address{fixed, path}, nil
}

// Arguments lists those that the path names.
func (a Address) Arguments() (names []string) {
	for _, match := range placeholder.FindAllStringSubmatch(a.path, -1) {
		if !slices.Contains(names, match[1]) {
			names = append(names, match[1])
		}
	}
	return names
}

// fill puts arguments into the path, where each stays inside its own segment.
func (a Address) fill(args map[string]gjson.Result) (*url.URL, error) {
	var plain, escaped []string
	for segment := range strings.SplitSeq(a.path, "/") {
		var text string
		literals := placeholder.Split(segment, -1)
		matches := placeholder.FindAllStringSubmatch(segment, -1)
		for i, literal := range literals {
			literal, _ = url.PathUnescape(literal) // url.Parse has checked it
			text += literal
			if i == len(matches) {
				break
			}
			name := matches[i][1]
			value := args[name]
			isScalar := value.Type != gjson.Null && value.Type != gjson.JSON
			if !isScalar || scalar(value) == "" || leavesSegment(scalar(value)) {
				return nil, fmt.Errorf("%s must be a number, or text that is not empty, is not just dots, "+
					"and has no slash or control character", name)
			}
			text += scalar(value)
		}
		if len(matches) > 0 || strings.ContainsFunc(segment, func(r rune) bool { return r <= ' ' || r > '~' }) {
			segment = url.PathEscape(text)
		}
		plain = append(plain, text)
		escaped = append(escaped, segment)
	}
	filled := *a.fixed
	filled.Path = strings.Join(plain, "/")
	filled.RawPath = strings.Join(escaped, "/")
	return &filled, nil
}

// leavesSegment allows for servers and proxies that decode a path, even twice, before they resolve
// it, and for those that drop what follows a semicolon.
func leavesSegment(value string) bool {
	value = strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", `\`, "%3b", ";").Replace(strings.ToLower(value))
	name, _, _ := strings.Cut(value, ";")
	onlyDots := strings.Trim(name, ". ") == ""
	return onlyDots || strings.ContainsAny(value, `/\`) || strings.ContainsFunc(value, unicode.IsControl)
}

// scalar spells a value for a URL. Numbers stay as they were written.
func scalar(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}
