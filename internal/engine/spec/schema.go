package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/reduce"
	"github.com/stepmesh/stepmesh/internal/engine/tagged"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// CompileSchema compiles a JSON Schema that refers to nothing outside itself.
func CompileSchema(text []byte) (*jsonschema.Schema, error) {
	clean, err := jsontext.Clean(text)
	if err != nil {
		return nil, err
	}
	document, err := decode(clean)
	if err != nil {
		return nil, err
	}
	const location = "stepmesh:///schema.json"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.AssertFormat()
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

// maxDigits bounds a number's length and its exponent. The validator expands every number into
// an exact fraction, which for a larger one is slow, and in the end panics.
const maxDigits = 4300

func decode(text []byte) (any, error) {
	v, err := jsontext.Decode(text)
	if err == nil && hasHugeNumber(v) {
		return nil, errors.New("it holds a number that is too long or too large to check")
	}
	return v, err
}

func hasHugeNumber(v any) bool {
	switch v := v.(type) {
	case json.Number:
		_, exponent, _ := strings.Cut(strings.ToLower(string(v)), "e")
		power, _ := strconv.Atoi(exponent) // 0 if there is none, and the nearest int if it is out of range
		return len(v) > maxDigits || power > maxDigits || power < -maxDigits
	case []any:
		return slices.ContainsFunc(v, hasHugeNumber)
	case map[string]any:
		for _, member := range v {
			if hasHugeNumber(member) {
				return true
			}
		}
	}
	return false
}

// Fit checks clean JSON against a schema, and names the first place where it does not fit.
func Fit(schema *jsonschema.Schema, text []byte) error {
	if found := misfits(schema, text, 1); len(found) > 0 {
		return errors.New(found[0])
	}
	return nil
}

// misfits describes the first few places where clean JSON does not fit a schema.
func misfits(schema *jsonschema.Schema, text []byte, most int) (found []string) {
	instance, err := decode(text)
	if err == nil {
		err = schema.Validate(instance)
	}
	if err == nil {
		return nil
	}
	top, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return []string{err.Error()}
	}
	var walk func(*jsonschema.ValidationError)
	walk = func(failure *jsonschema.ValidationError) {
		for _, cause := range failure.Causes {
			walk(cause)
		}
		if len(failure.Causes) > 0 || len(found) == most {
			return
		}
		reason := fmt.Sprintf("%.200s", failure.ErrorKind.LocalizedString(message.NewPrinter(language.English)))
		if len(failure.InstanceLocation) > 0 {
			reason = fmt.Sprintf("at /%.200s, %s", strings.Join(failure.InstanceLocation, "/"), reason)
		}
		found = append(found, reason)
	}
	walk(top)
	return found
}

// CheckWrite checks a client's write against its channel's schema.
func (g *Graph) CheckWrite(channel string, text []byte) error {
	schema := g.schemas[channel]
	if schema == nil {
		return nil
	}
	reducer := g.Channels[channel].GetReducer()
	if reducer != pb.Reducer_REDUCER_UNSPECIFIED && reducer != pb.Reducer_REDUCER_OVERWRITE {
		if inner := reduce.Overwritten(text); inner != nil {
			if reducer == pb.Reducer_REDUCER_WORKER {
				return nil // the schema describes writes, whose type may differ from the value's
			}
			text = inner
		}
	}
	if err := Fit(schema, text); err != nil {
		return fault.New(fault.InvalidArgument,
			"key %q does not fit the state of graph %q: %v", channel, g.Name, err).InChannel(channel)
	}
	return nil
}

// valueKinds has the reducers that need one kind of value, as jsontext.Kind names it.
var valueKinds = map[pb.Reducer]string{
	pb.Reducer_REDUCER_APPEND:   "a list",
	pb.Reducer_REDUCER_MESSAGES: "a list",
	pb.Reducer_REDUCER_MERGE:    "an object",
	pb.Reducer_REDUCER_SUM:      "a number",
}

// CheckValue says why a value that another version has stored does not suit a channel, if it does not.
func (g *Graph) CheckValue(channel string, text []byte) error {
	kind := jsontext.Kind(text[0])
	wanted := valueKinds[g.Channels[channel].GetReducer()]
	isTagged := g.LangGraph && jsontext.IsObject(text) && tagged.Is(jsontext.Members(text))
	if wanted != "" && kind != wanted && kind != "null" && !isTagged {
		return fmt.Errorf("its reducer needs %s, and the thread has %s", wanted, kind)
	}
	if schema := g.valueSchemas[channel]; schema != nil {
		return Fit(schema, text)
	}
	return nil
}
