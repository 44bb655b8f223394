package anthropic

import (
	"encoding/json"
	"slices"

	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

// These are all that the API takes in the schema of a response.
var (
	outputKeywords = []string{
		"$ref", "$defs", "definitions", "type", "anyOf", "allOf", "description", "title", "enum", "const",
		"properties", "additionalProperties", "required", "items",
	}
	outputFormats = []string{
		"date-time",
		"time",
		"date",
		"duration",
		"email",
		"hostname",
		"uri",
		"ipv4",
		"ipv6",
		"uuid",
	}
)

// outputSchema moves the keywords that the API refuses, such as bounds, into descriptions. The agent
// checks the answer against the original.
func outputSchema(spec tool.Spec) json.RawMessage {
	return modelapi.Walk(modelapi.ResponseSchema(spec), func(s modelapi.Schema) modelapi.Schema {
		if forms := s.Get("oneOf"); forms != nil && s.Get("anyOf") == nil {
			s = s.Without("oneOf").With("anyOf", forms)
		}
		var kept, told modelapi.Schema
		for _, member := range s.Without("$schema", "$id") {
			switch value := string(member.Value); {
			case slices.Contains(outputKeywords, member.Key),
				member.Key == "format" && slices.Contains(outputFormats, s.Text("format")),
				member.Key == "minItems" && (value == "0" || value == "1"):
				kept = append(kept, member)
			default:
				told = append(told, member)
			}
		}
		if len(told) > 0 {
			description := conversation.Paragraphs(kept.Text("description"), "It must also fit "+string(told.Bytes()))
			kept = kept.With("description", jsontext.Quote(description))
		}
		if kept.Get("properties") != nil && !jsontext.IsObject(kept.Get("additionalProperties")) {
			kept = kept.With("additionalProperties", []byte("false"))
		}
		return kept
	})
}
