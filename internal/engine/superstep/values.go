package superstep

import (
	"iter"

	"github.com/stepmesh/stepmesh/internal/engine/value"
)

// All gives each channel's name and JSON text, in no particular order.
func (v Values) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for name, held := range v {
			if !yield(name, held.Bytes()) {
				return
			}
		}
	}
}

// ValuesOf makes Values of any set of JSON texts, which may be nil. Values come back as they are,
// so that long lists are neither copied nor decoded again.
func ValuesOf(texts interface {
	All() iter.Seq2[string, []byte]
}) Values {
	if values, ok := texts.(Values); ok {
		return values
	}
	values := Values{}
	if texts == nil {
		return values
	}
	for name, text := range texts.All() {
		if len(text) > 0 {
			values[name] = value.New(text)
		}
	}
	return values
}
