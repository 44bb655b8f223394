// Package secret keeps known secrets out of text that leaves a process.
package secret

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// shortest spares values such as "1" or "true", whose hiding would garble text and protect nothing.
const shortest = 8

const mask = "[hidden]"

// Filter hides some values. The zero value hides nothing.
type Filter struct{ replacer *strings.Replacer }

// NewFilter hides the values as they are, and as JSON strings and URLs spell them.
func NewFilter(values ...string) Filter {
	var spellings []string
	for _, value := range values {
		if len(value) < shortest {
			continue
		}
		forHTML, _ := json.Marshal(value) // a string always encodes
		for _, quoted := range [][]byte{jsontext.Quote(value), forHTML} {
			inner := string(quoted[1 : len(quoted)-1])
			spellings = append(spellings, inner, strings.ReplaceAll(inner, "/", `\/`))
		}
		spellings = append(spellings, value, url.QueryEscape(value), url.PathEscape(value))
	}
	if len(spellings) == 0 {
		return Filter{}
	}
	// Longest first, since one secret may start with another.
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, spelling := range spellings {
		pairs = append(pairs, spelling, mask)
	}
	return Filter{strings.NewReplacer(pairs...)}
}

// Text hides the secrets in text.
func (f Filter) Text(text string) string {
	if f.replacer == nil {
		return text
	}
	return f.replacer.Replace(text)
}

// JSON hides the secrets in the strings of valid JSON, which stays valid.
func (f Filter) JSON(text []byte) []byte {
	if f.replacer == nil {
		return text
	}
	hidden := make([]byte, 0, len(text))
	for at := 0; at < len(text); at++ {
		if text[at] != '"' {
			hidden = append(hidden, text[at])
			continue
		}
		start := at
		for at++; text[at] != '"'; at++ {
			if text[at] == '\\' {
				at++
			}
		}
		quoted := text[start : at+1]
		plain, _ := jsontext.Unquote(quoted)
		if clean := f.Text(plain); clean != plain {
			quoted = jsontext.Quote(clean)
		}
		hidden = append(hidden, quoted...)
	}
	return hidden
}

// Error keeps only the text of err, since what it wraps may hold a request. It leaves out the URL
// that net/http adds, where a secret may be spelt in yet other ways.
func (f Filter) Error(err error) error {
	text := err.Error()
	if failed, ok := errors.AsType[*url.Error](err); ok {
		text = strings.ReplaceAll(text, failed.Error(), failed.Err.Error())
	}
	return errors.New(f.Text(text))
}

// Filters are a tool's two filters.
type Filters struct {
	// Reports is for specs, errors and logs, and hides whatever may be secret.
	Reports Filter
	// Results hides only what is sure to be secret, since it changes what a model works with.
	Results Filter
}
