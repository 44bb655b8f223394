package player

import (
	"maps"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/test/conformance/internal/canon"
	"github.com/stepmesh/stepmesh/test/conformance/internal/script"
)

var errorKinds = map[pb.ErrorCode]string{
	pb.ErrorCode_ERROR_CODE_NODE_FAILED:     "node_error",
	pb.ErrorCode_ERROR_CODE_RECURSION_LIMIT: "recursion_limit",
	pb.ErrorCode_ERROR_CODE_INVALID_UPDATE:  "invalid_update",
	pb.ErrorCode_ERROR_CODE_REDUCER_FAILED:  "reducer_error",
	pb.ErrorCode_ERROR_CODE_INVALID_ROUTE:   "invalid_route",
	pb.ErrorCode_ERROR_CODE_INVALID_RESUME:  "invalid_resume",
	pb.ErrorCode_ERROR_CODE_EMPTY_INPUT:     "empty_input",
}

// errorKind is the corpus's name for an error, or "" if no case can expect it.
func errorKind(err error) string {
	code := client.Code(err)
	if code == pb.ErrorCode_ERROR_CODE_NODE_FAILED && !strings.Contains(err.Error(), errFailOp.Error()) {
		return ""
	}
	return errorKinds[code]
}

func sortedNames(names []string) []any {
	sorted := []any{}
	for _, name := range slices.Sorted(slices.Values(names)) {
		sorted = append(sorted, name)
	}
	return sorted
}

func interruptValues(interrupts []*pb.Interrupt) (values []any, err error) {
	values = make([]any, len(interrupts))
	for i, interrupt := range interrupts {
		values[i], err = canon.Decode(interrupt.GetValue())
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// decodeState decodes a state of the graph, with its stored messages cut down to the keys that
// cases see.
func decodeState(shape *script.Graph, text []byte) (any, error) {
	v, err := canon.Decode(text)
	channels, _ := v.(canon.Object)
	for name, held := range channels {
		if list, ok := held.([]any); ok && shape.Channels[name] == script.Messages {
			for _, item := range list {
				if message, _ := item.(canon.Object); message["role"] != nil && message["id"] != nil {
					maps.DeleteFunc(message, unseenInMessage)
				}
			}
		}
	}
	return v, err
}

func unseenInMessage(key string, v any) bool {
	switch key {
	case "role", "content", "id":
		return false
	case "name", "tool_call_id", "tool_calls":
		return slices.Contains([]string{"null", `""`, "[]"}, canon.Text(v))
	}
	return true
}
