package toolsvc

import (
	"maps"
	"math"
	"slices"
)

// firstInexact is where a float64 begins to skip integers.
const firstInexact = 1 << 53

var (
	// The value of one of dataKeywords is data, and that of one of namingKeywords has a schema under each name.
	dataKeywords   = []string{"const", "enum", "default", "examples"}
	namingKeywords = []string{"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
)

// withoutRounded copies a schema without the keywords that hold a number which MCP's library may have rounded. Such a
// keyword would show a model a wrong id, and refuse the right one. The tool's server still checks its own arguments.
func withoutRounded(schema any) any {
	switch schema := schema.(type) {
	case []any:
		kept := make([]any, len(schema))
		for i, one := range schema {
			kept[i] = withoutRounded(one)
		}
		return kept
	case map[string]any:
		kept := map[string]any{}
		for keyword, value := range schema {
			_, isNumber := value.(float64)
			switch {
			case slices.Contains(namingKeywords, keyword):
				kept[keyword] = eachWithoutRounded(value)
			case !isNumber && !slices.Contains(dataKeywords, keyword):
				kept[keyword] = withoutRounded(value)
			case !mayBeRounded(value):
				kept[keyword] = value
			}
		}
		return kept
	}
	return schema
}

func eachWithoutRounded(value any) any {
	schemas, isObject := value.(map[string]any)
	if !isObject {
		return value
	}
	kept := map[string]any{}
	for name, schema := range schemas {
		kept[name] = withoutRounded(schema)
	}
	return kept
}

func mayBeRounded(value any) bool {
	switch value := value.(type) {
	case float64:
		return math.Abs(value) >= firstInexact
	case []any:
		return slices.ContainsFunc(value, mayBeRounded)
	case map[string]any:
		return mayBeRounded(slices.Collect(maps.Values(value)))
	}
	return false
}
