package cli

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/engine/resume"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func exampleAnswer(interrupt *pb.Interrupt) string {
	return exampleOf(gjson.ParseBytes(resume.SchemaToShow(interrupt.GetAnswerSchema())))
}

// exampleOf makes up JSON that has the shape of a schema.
func exampleOf(schema gjson.Result) string {
	if choice := schema.Get("enum.0"); choice.Exists() {
		return choice.Raw
	}
	if only := schema.Get("const"); only.Exists() {
		return only.Raw
	}
	kind := schema.Get("type")
	if kind.IsArray() {
		kind = kind.Get("0")
	}
	if !kind.Exists() && schema.Get("properties").Exists() {
		kind.Str = "object"
	}
	switch kind.Str {
	case "boolean":
		return "true"
	case "integer", "number":
		return "0"
	case "array":
		var items []string
		for _, item := range schema.Get("prefixItems").Array() {
			items = append(items, exampleOf(item))
		}
		return "[" + strings.Join(items, ",") + "]"
	case "object":
		members := ""
		for key, property := range schema.Get("properties").ForEach {
			if members != "" {
				members += ","
			}
			members += key.Raw + ":" + exampleOf(property)
		}
		return "{" + members + "}"
	}
	if schema.Get("format").Str == "date-time" {
		return `"2030-01-31T12:00:00Z"`
	}
	return `"text"`
}
