package reduce

import (
	"bytes"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/tagged"
)

// classRoles has the only classes that a message in LangChain's constructor form may name.
var classRoles = map[string]string{
	"HumanMessage": "user", "HumanMessageChunk": "user",
	"AIMessage": "assistant", "AIMessageChunk": "assistant",
	"SystemMessage": "system", "SystemMessageChunk": "system",
	"ToolMessage": "tool", "ToolMessageChunk": "tool",
	"FunctionMessage": "function", "FunctionMessageChunk": "function",
	"RemoveMessage": RoleRemove,
}

// Unwrapped turns a message in LangChain's constructor form into an object with a role. That form is
// {"lc":1,"type":"constructor","id":[..., CLASS],"kwargs":FIELDS}. Anything else stays as it is.
func Unwrapped(text []byte) []byte {
	if text[0] != '{' || !bytes.Contains(text, []byte(`"constructor"`)) {
		return text
	}
	form := gjson.ParseBytes(text)
	path := form.Get("id").Array()
	kwargs := form.Get("kwargs")
	if form.Get("lc").Raw != "1" || form.Get("type").Str != "constructor" || len(path) == 0 || !kwargs.IsObject() {
		return text
	}
	role, known := classRoles[path[len(path)-1].Str]
	fields := jsontext.Members([]byte(kwargs.Raw))
	// Tagged fields are another value's encoding, and not the message's own.
	if !known || tagged.Is(fields) {
		return text
	}
	fields = slices.DeleteFunc(fields, func(m jsontext.Member) bool { return m.Key == "role" || m.Key == "type" })
	fields = slices.Insert(fields, 0, jsontext.Member{Key: "role", Value: jsontext.Quote(role)})
	return jsontext.Object(fields...)
}
