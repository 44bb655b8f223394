package openai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/agent/internal/modelapi"
	"github.com/stepmesh/stepmesh/tool"
)

// format asks for a response that fits a schema, strictly where that can be.
func format(spec tool.Spec) object {
	schema := modelapi.ResponseSchema(spec)
	return object{
		"name":        cmp.Or(spec.Name, "response"),
		"description": spec.Description,
		"schema":      schema,
		"strict":      closed(gjson.ParseBytes(schema)),
	}
}

// notStrict are the keywords that strict mode refuses.
var notStrict = []string{
	"oneOf", "allOf", "not", "if", "dependentRequired", "dependentSchemas", "uniqueItems", "contains",
	"patternProperties", "propertyNames", "minProperties", "maxProperties", "prefixItems",
}

// closed reports whether every object in a schema requires all its keys and allows no others.
// OpenAI refuses any other schema in strict mode.
func closed(schema gjson.Result) bool {
	has := func(keyword string) bool { return schema.Get(keyword).Exists() }
	if !schema.IsObject() || slices.ContainsFunc(notStrict, has) {
		return false
	}
	kind := schema.Get("type")
	properties := schema.Get("properties").Map()
	if !has("type") && !has("anyOf") && !has("$ref") {
		return false
	}
	allowsOthers := schema.Get("additionalProperties").Type != gjson.False
	requiresAll := len(schema.Get("required").Array()) == len(properties)
	if strings.Contains(kind.Raw, `"object"`) && (allowsOthers || !requiresAll) {
		return false
	}
	var inner []gjson.Result
	for _, path := range []string{"items", "anyOf", "properties.@values", "$defs.@values"} {
		inner = append(inner, schema.Get(path).Array()...)
	}
	return !slices.ContainsFunc(inner, func(s gjson.Result) bool { return !closed(s) })
}
