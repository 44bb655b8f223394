package toolfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/tools/httptool"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/tool"
)

type httpTool struct {
	tool     *tool.Tool
	endpoint httptool.Endpoint
}

type responseSize int64

func (s *responseSize) UnmarshalJSON(text []byte) error {
	size, err := humanize.ParseBytes(gjson.ParseBytes(text).String())
	if err != nil || size == 0 || size > 16<<20 {
		return errors.New("expected a size such as 256KiB, up to 16MiB")
	}
	*s = responseSize(size)
	return nil
}

var methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

func (r *reader) httpTool(at path, entry jsontext.Member, above Settings) (h httpTool) {
	var w struct {
		Settings
		Description string          `json:"description"`
		Method      string          `json:"method"`
		URL         string          `json:"url"`
		Headers     map[string]word `json:"headers"`
		Schema      json.RawMessage `json:"schema"`
		Query       []string        `json:"query"`
		MaxResponse responseSize    `json:"max_response"`
	}
	if err := r.decode(at, entry.Value, &w); err != nil {
		return h
	}
	r.checkSettings(at, w.Settings)
	e := httptool.Endpoint{
		Method:      strings.ToUpper(cmp.Or(w.Method, http.MethodGet)),
		Query:       w.Query,
		MaxResponse: int64(w.MaxResponse),
	}
	if !slices.Contains(methods, e.Method) {
		r.fail(at.To("method"), "the method must be one of %s", strings.Join(methods, ", "))
	}
	before := len(r.problems)
	var err error
	e.Address, err = httptool.ParseAddress(r.expand(at.To("url"), w.URL, secretByName))
	if err != nil && len(r.problems) == before {
		r.fail(at.To("url"), "the url of %q: %v", entry.Key, err)
	}
	e.Headers = r.headers(at.To("headers"), w.Headers)
	schema := r.schema(at.To("schema"), w.Schema, e)
	described := &pb.ToolSpec{Name: entry.Key, Description: w.Description, InputSchema: schema}
	if err := spec.CheckToolName(entry.Key); err != nil {
		r.fail(at, "%v", err)
	} else if _, err := spec.CompileTool(described); err != nil {
		r.fail(at.To("schema"), "%v", err)
	}
	return httpTool{w.over(above).Tool(tool.Spec{Name: entry.Key, Description: w.Description, Schema: schema}), e}
}

// schema allows only the arguments that it lists, unless it says otherwise. Without one, those of
// the path and the query are text.
func (r *reader) schema(at path, written json.RawMessage, e httptool.Endpoint) json.RawMessage {
	inPath := e.Address.Arguments()
	if len(written) == 0 || written[0] == 'n' {
		properties := map[string]any{}
		for _, name := range slices.Concat(inPath, e.Query) {
			properties[name] = map[string]string{"type": "string"}
		}
		written, _ = jsontext.Marshal(map[string]any{
			"type":       "object",
			"properties": properties,
			"required":   append([]string{}, inPath...),
		}) // strings always encode
	}
	members := r.members(at, written)
	schema := gjson.ParseBytes(written).Map()
	properties := schema["properties"].Map()
	for _, name := range slices.Concat(inPath, e.Query) {
		if !properties[name].Exists() {
			r.fail(at, "the schema has no property %q, which `url` or `query` names", name)
		}
	}
	// Each of these keywords may allow further properties.
	keywords := []string{"additionalProperties", "unevaluatedProperties", "allOf", "anyOf", "oneOf", "if", "$ref"}
	open := slices.ContainsFunc(keywords, func(key string) bool { return schema[key].Exists() })
	if schema["properties"].Exists() && !open {
		members = append(members, jsontext.Member{Key: "additionalProperties", Value: []byte("false")})
	}
	return jsontext.Object(members...)
}
