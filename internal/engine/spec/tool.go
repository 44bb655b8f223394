package spec

import (
	"errors"
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// ToolPool hosts the tools that name no pool.
	ToolPool = "tools"

	maxToolBytes = 256 << 10
)

// toolName is what model providers accept.
var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// CheckToolName refuses a name that no tool can have.
func CheckToolName(name string) error {
	if !toolName.MatchString(name) {
		return fault.New(fault.InvalidArgument,
			"%.100q cannot name a tool; use 1 to 64 letters, digits, underscores and hyphens", name)
	}
	return nil
}

// CompileTool checks a tool's spec, and returns its schema, which is nil if it has none.
func CompileTool(s *pb.ToolSpec) (*jsonschema.Schema, error) {
	if err := CheckToolName(s.GetName()); err != nil {
		return nil, err
	}
	if size := proto.Size(s); size > maxToolBytes {
		return nil, fault.TooLarge("the spec of tool "+s.GetName(), size, maxToolBytes)
	}
	var c checker
	c.name("the pool of tool "+s.GetName(), s.GetPool())
	if s.GetPool() != "" && len(c.problems) > 0 {
		return nil, fault.New(fault.InvalidArgument, "%s", c.problems[0])
	}
	if len(s.GetInputSchema()) == 0 {
		return nil, nil
	}
	schema, err := CompileSchema(s.GetInputSchema())
	if err != nil {
		return nil, fault.New(fault.InvalidArgument, "the schema of tool %q is not valid: %v", s.GetName(), err)
	}
	return schema, nil
}

// FitArguments checks clean JSON against a tool's schema, and names each place where it does not fit.
func FitArguments(schema *jsonschema.Schema, text []byte) error {
	const most = 10
	if text[0] != '{' {
		return errors.New("they must be an object, not " + jsontext.Kind(text[0]))
	}
	if schema == nil {
		return nil
	}
	if found := misfits(schema, text, most); len(found) > 0 {
		return errors.New(strings.Join(found, "; "))
	}
	return nil
}
