package spec

import (
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/stepmesh/stepmesh/internal/fault"
	"github.com/stepmesh/stepmesh/internal/jsontext"
	"github.com/stepmesh/stepmesh/internal/reduce"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// CompileSchema compiles a JSON Schema that refers to nothing outside itself.
func CompileSchema(text []byte) (*jsonschema.Schema, error) {
	clean, err := jsontext.Clean(text)
	if err != nil {
		return nil, err
	}
	document, err := jsontext.Decode(clean)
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

// Fit checks clean JSON against a schema, and names the first place where it does not fit.
func Fit(schema *jsonschema.Schema, text []byte) error {
	instance, err := jsontext.Decode(text)
	if err != nil {
		return err
	}
	err = schema.Validate(instance)
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	for len(failure.Causes) > 0 {
		failure = failure.Causes[0]
	}
	reason := fmt.Sprintf("%.200s", failure.ErrorKind.LocalizedString(message.NewPrinter(language.English)))
	if len(failure.InstanceLocation) > 0 {
		return fmt.Errorf("at /%.200s, %s", strings.Join(failure.InstanceLocation, "/"), reason)
	}
	return errors.New(reason)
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
		return fault.New(fault.InvalidArgument, "key %q does not fit the state of graph %q: %v", channel, g.Name, err).InChannel(channel)
	}
	return nil
}
