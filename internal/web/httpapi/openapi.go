package httpapi

import (
	"bytes"
	"maps"
	"reflect"
	"regexp"
	"strings"

	"github.com/invopop/jsonschema"
)

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// queryTypes has the parameters that are not strings.
var queryTypes = map[string]fields{
	"limit":                {"type": "integer"},
	"offset":               {"type": "integer"},
	"subgraphs":            {"type": "boolean"},
	"recurse":              {"type": "boolean"},
	"refresh_ttl":          {"type": "boolean"},
	"wait":                 {"type": "boolean"},
	"cancel_on_disconnect": {"type": "boolean"},
	"check_db":             {"type": "boolean"},
	"delete_threads":       {"type": "boolean"},
	"version":              {"type": "integer"},
	"stream_modes":         {"type": "array", "items": fields{"type": "string"}},
	"select":               {"type": "array", "items": fields{"type": "string"}},
	"stream_mode":          {"type": "array", "items": fields{"type": "string"}},
}

type problem struct {
	Message string `json:"message" jsonschema:"required"`
}

// describer gathers the schemas that a document refers to.
type describer struct{ schemas jsonschema.Definitions }

func (c *call) openAPI(*none) (dict, error) { return c.document(), nil }

// openAPI describes the routes from their own types.
func openAPI(table []route) dict {
	d := describer{jsonschema.Definitions{}}
	paths := map[string]fields{}
	for _, route := range table {
		method, path, _ := strings.Cut(route.pattern, " ")
		if paths[path] == nil {
			paths[path] = fields{}
		}
		paths[path][strings.ToLower(method)] = d.operation(route, path)
	}
	// Every service's port has this route, so it is not in the table.
	metrics := d.content(reflect.TypeFor[dict]())
	maps.Copy(metrics, textContent("text/plain"))
	paths["/metrics"] = fields{"get": fields{
		"summary": "Give the coordinator's metrics",
		"parameters": []fields{
			{"name": "format", "in": "query", "schema": fields{"enum": []string{"prometheus", "json"}}},
		},
		"responses": fields{"200": fields{"description": "The metrics", "content": metrics}},
	}}
	text := encode(fields{
		"openapi": "3.1.0", "info": fields{"title": "Stepmesh HTTP API", "version": version()}, "paths": paths,
		"security": []fields{{"bearer": []string{}}, {"apiKey": []string{}}},
		"components": fields{"schemas": d.schemas, "securitySchemes": fields{
			"bearer": fields{"type": "http", "scheme": "bearer"},
			"apiKey": fields{"type": "apiKey", "in": "header", "name": "x-api-key"},
		}},
	})
	return bytes.ReplaceAll(text, []byte(`"#/$defs/`), []byte(`"#/components/schemas/`))
}

func (d describer) operation(route route, path string) fields {
	text := fields{"type": "string"}
	parameters := []fields{{"name": namespaceHeader, "in": "header", "schema": text}}
	for _, match := range pathParameter.FindAllStringSubmatch(path, -1) {
		parameters = append(parameters, fields{"name": match[1], "in": "path", "required": true, "schema": text})
	}
	for name := range strings.FieldsSeq(route.query) {
		schema, typed := queryTypes[name]
		if !typed {
			schema = text
		}
		parameters = append(parameters, fields{"name": name, "in": "query", "schema": schema})
	}
	if strings.HasSuffix(path, "_id}/stream") {
		parameters = append(parameters, fields{"name": "Last-Event-ID", "in": "header", "schema": text})
	}
	operation := fields{
		"summary":    route.summary,
		"tags":       strings.Split(path, "/")[1:2],
		"parameters": parameters,
		"responses":  d.responses(route.reply),
	}
	if route.rule == nil {
		operation["security"] = []fields{}
	}
	if route.request != nil && !reflect.PointerTo(route.request).Implements(reflect.TypeFor[inURL]()) {
		operation["requestBody"] = fields{"content": d.content(route.request)}
	}
	return operation
}

func (d describer) responses(reply reflect.Type) fields {
	refused := fields{"description": "A refusal", "content": d.content(reflect.TypeFor[problem]())}
	responses := fields{"default": refused}
	switch reply {
	case reflect.TypeFor[accepted]():
		responses["202"] = fields{"description": "Done"}
		responses["204"] = fields{"description": "Done, with wait"}
	case reflect.TypeFor[none]():
		responses["204"] = fields{"description": "Done"}
	case reflect.TypeFor[events]():
		responses["200"] = fields{"description": "Server-sent events", "content": textContent("text/event-stream")}
	case reflect.TypeFor[upgraded]():
		responses["101"] = fields{"description": "A WebSocket"}
	case reflect.TypeFor[webPage]():
		responses["200"] = fields{"description": "A page", "content": textContent("text/html")}
	case reflect.TypeFor[rpcReply]():
		content := d.content(reflect.TypeFor[dict]())
		maps.Copy(content, textContent("text/event-stream"))
		responses["200"] = fields{"description": "A JSON-RPC response, or a stream of them", "content": content}
		responses["202"] = fields{"description": "A notification has been taken"}
	case reflect.TypeFor[outcome]():
		responses["200"] = fields{
			"description": "The final values, with __interrupt__ if the run paused; or __error__",
			"content":     d.content(reflect.TypeFor[raw]()),
		}
	default:
		responses["200"] = fields{"description": "Done", "content": d.content(reply)}
	}
	return responses
}

func textContent(mediaType string) fields {
	return fields{mediaType: fields{"schema": fields{"type": "string"}}}
}

// schemaName is a type's name with a capital.
func schemaName(t reflect.Type) string {
	name := t.Name()
	if name == "" {
		return ""
	}
	return strings.ToUpper(name[:1]) + name[1:]
}

func (d describer) content(t reflect.Type) fields {
	reflector := jsonschema.Reflector{
		Anonymous:                  true,
		AllowAdditionalProperties:  true,
		RequiredFromJSONSchemaTags: true,
		Namer:                      schemaName,
	}
	schema := reflector.ReflectFromType(t)
	maps.Copy(d.schemas, schema.Definitions)
	schema.Definitions = nil
	schema.Version = ""
	if t == reflect.TypeFor[*item]() {
		schema = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{schema, {Type: "null"}}}
	}
	return fields{"application/json": fields{"schema": schema}}
}
