package modelapi

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/conversation"
	"github.com/stepmesh/stepmesh/tool"
)

// Schema is a JSON Schema that is being adapted. Its keys keep their order, in which models write their answers.
type Schema = jsontext.Fields

// adaptTool gives a tool a schema that providers take. What that loses is told in the description, and
// the tool itself checks arguments against the original. A loose schema allows any object.
func adaptTool(spec tool.Spec, loose bool) tool.Spec {
	original := spec.Schema
	lossy := loose
	if loose {
		spec.Schema = nil
	}
	root := rootOf(spec.Schema)
	if slices.ContainsFunc(refusedAtRoot, func(key string) bool { return root.Get(key) != nil }) {
		lossy = true
		root = flattened(root, root.Bytes(), map[string]bool{})
	}
	if lossy {
		spec.Description = conversation.Paragraphs(spec.Description,
			"The arguments must fit this JSON Schema: "+string(JSON(original)))
	}
	spec.Schema = Walk(asObject(root.Without("$schema", "$id")).Bytes(), modernised)
	return spec
}

// ResponseSchema is a spec's schema with the keys that providers demand.
func ResponseSchema(spec tool.Spec) json.RawMessage { return asObject(rootOf(spec.Schema)).Bytes() }

func rootOf(text []byte) Schema {
	clean, err := jsontext.Clean(text)
	if err != nil || !jsontext.IsObject(clean) {
		return nil
	}
	return jsontext.Members(clean)
}

func asObject(s Schema) Schema {
	if s.Text("type") != "object" {
		s = s.With("type", []byte(`"object"`))
	}
	return s.WithDefault("properties", "{}")
}

var refusedAtRoot = []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"}

// flattened makes one object that has the properties of all of a schema's alternatives. It follows each
// reference once.
func flattened(s Schema, document []byte, followed map[string]bool) Schema {
	var all, some []Schema
	if pointer, local := strings.CutPrefix(s.Text("$ref"), "#/"); local && !followed[pointer] {
		followed[pointer] = true
		target := gjson.ParseBytes(document)
		for step := range strings.SplitSeq(pointer, "/") {
			target = target.Get(gjson.Escape(step))
		}
		all = append(all, flattened(rootOf([]byte(target.Raw)), document, followed))
	}
	for _, branch := range jsontext.Items(s.Get("allOf")) {
		all = append(all, flattened(rootOf(branch), document, followed))
	}
	for _, branch := range slices.Concat(jsontext.Items(s.Get("anyOf")), jsontext.Items(s.Get("oneOf"))) {
		some = append(some, flattened(rootOf(branch), document, followed))
	}
	all = append(all, s)
	var names, required []string
	forms := map[string][][]byte{}
	for _, branch := range slices.Concat(all, some) {
		for _, property := range rootOf(branch.Get("properties")) {
			if forms[property.Key] == nil {
				names = append(names, property.Key)
			}
			forms[property.Key] = append(forms[property.Key], property.Value)
		}
	}
	var properties Schema
	for _, name := range names {
		form := forms[name][0]
		if distinct := slices.CompactFunc(forms[name], slices.Equal); len(distinct) > 1 {
			form = JSON(Object{"anyOf": json.RawMessage(jsontext.List(distinct))})
		}
		properties = append(properties, jsontext.Member{Key: name, Value: form})
		requires := func(branch Schema) bool {
			return slices.ContainsFunc(jsontext.Items(branch.Get("required")), func(item []byte) bool {
				text, _ := jsontext.Unquote(item)
				return text == name
			})
		}
		spares := func(branch Schema) bool { return !requires(branch) }
		if slices.ContainsFunc(all, requires) || len(some) > 0 && !slices.ContainsFunc(some, spares) {
			required = append(required, name)
		}
	}
	s = s.Without(refusedAtRoot...).Without("required", "discriminator").With("properties", properties.Bytes())
	if len(required) > 0 {
		s = s.With("required", JSON(required))
	}
	return s
}

// modernised respells what older drafts allow, and gives a list the "items" that OpenAI and Gemini demand.
func modernised(s Schema) Schema {
	if tuple := s.Get("items"); jsontext.IsList(tuple) {
		s = s.Without("items", "additionalItems").With("prefixItems", tuple)
	}
	if strings.Contains(string(s.Get("type")), `"array"`) {
		s = s.WithDefault("items", "{}")
	}
	for _, keys := range []struct{ flag, bound string }{
		{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"},
	} {
		flag := string(s.Get(keys.flag))
		if bound := s.Get(keys.bound); flag == "true" && bound != nil {
			s = s.Without(keys.bound).With(keys.flag, bound)
		} else if flag == "true" || flag == "false" {
			s = s.Without(keys.flag)
		}
	}
	return s
}

// Walk changes a schema and each one inside it, the outer first. It writes a schema that is `true` as `{}`.
func Walk(text []byte, change func(Schema) Schema) []byte {
	if string(text) == "true" {
		text = []byte("{}")
	}
	if !jsontext.IsObject(text) {
		return text
	}
	inner := func(text []byte) []byte { return Walk(text, change) }
	s := change(jsontext.Members(text))
	for i, member := range s {
		switch member.Key {
		case "properties", "$defs", "definitions":
			s[i].Value = rootOf(member.Value).Map(inner).Bytes()
		case "anyOf", "oneOf", "allOf", "prefixItems":
			s[i].Value = jsontext.MapItems(member.Value, inner)
		case "items":
			s[i].Value = inner(member.Value)
		case "additionalProperties":
			if jsontext.IsObject(member.Value) {
				s[i].Value = inner(member.Value)
			}
		}
	}
	return s.Bytes()
}
