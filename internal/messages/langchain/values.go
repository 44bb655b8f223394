// Package langchain translates between the mesh's values and the plain JSON, with flat messages,
// that LangGraph's clients read. All text must be clean, as jsontext defines it.
package langchain

import (
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/tagged"
)

// Plain prepares a value that may have tags for a client.
func Plain(text []byte) []byte { return tagged.Plain(jsontext.MendSurrogates(text), showMessage) }

func showMessage(fields jsontext.Fields) []byte { return complete(fields).Bytes() }

// Escape prepares a client's plain JSON for a reader of tagged values.
func Escape(text []byte) []byte { return tagged.Escape(jsontext.MendSurrogates(text)) }
