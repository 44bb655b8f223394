package tool

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// Result is what a call gives.
type Result struct {
	// Content is what a model is shown: a JSON string, or a list of blocks such as
	// {"type": "text", "text": "…"} and {"type": "image", "base64": "…", "mime_type": "…"}.
	Content json.RawMessage `json:"content"`
	// Artifact is for programs. A model is not shown it.
	Artifact json.RawMessage `json:"artifact,omitempty"`
	// IsError says that Content tells of a mistake.
	IsError bool `json:"is_error,omitempty"`
}

// Text is a result that holds text.
func Text(text string) Result { return Result{Content: jsontext.Quote(text)} }

// Mistake is a result that tells the caller what to do differently.
func Mistake(format string, args ...any) Result {
	return Result{Content: jsontext.Quote(fmt.Sprintf(format, args...)), IsError: true}
}

// Text returns the content, or the text blocks in it with a line break between them.
func (r Result) Text() string {
	if content := gjson.ParseBytes(r.Content); !content.IsArray() {
		return content.String()
	}
	return graph.Message{}.WithContent(r.Content).Text()
}

// checked refuses a result that no message could hold. Missing content is empty text.
func (r Result) checked() (Result, error) {
	if len(r.Content) == 0 {
		r.Content = jsontext.Quote("")
	}
	if !json.Valid(r.Content) || len(r.Artifact) > 0 && !json.Valid(r.Artifact) {
		err := errors.New("the Content or Artifact of its result is not JSON; make text with tool.Text")
		return Result{}, graph.Permanent(err)
	}
	if content := gjson.ParseBytes(r.Content); content.Type != gjson.String && !content.IsArray() {
		err := errors.New("the Content of its result is no string or list of blocks, so a model would see nothing; " +
			"make text with tool.Text")
		return Result{}, graph.Permanent(err)
	}
	return r, nil
}

func resultOf(out any) (Result, error) {
	switch out := out.(type) {
	case Result:
		return out, nil
	case *Result:
		if out == nil {
			return Result{}, nil
		}
		return *out, nil
	case string:
		return Text(out), nil
	}
	text, err := jsontext.Marshal(out)
	if err != nil {
		return Result{}, graph.Permanent(fmt.Errorf("its result cannot be encoded: %w", err))
	}
	return Text(string(text)), nil
}
