package fields

import (
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/tagged"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
)

// kind is what a value is to Python.
type kind int

const (
	unopened kind = iota
	// scalar is a string, a number, a boolean or null.
	scalar
	list
	dict
	// nonFinite is NaN or an infinity, and literal has its name.
	nonFinite
	// tuple is opaque, except that it is dumped as a list.
	tuple
	// opaque is any other tagged value, such as a time or a model. No path leads into one.
	opaque
)

// value is stored JSON, which is taken apart only as far as it is looked at.
type value struct {
	stored []byte
	// key is the JSON of the value's key in a dict. Only a tagged map has keys that are not strings.
	key []byte
	// plain is set where tags have been resolved already, so a tag's key is a key like any other.
	plain bool

	kind     kind
	literal  []byte
	children []*value
	named    map[string]*value
}

func (v *value) open() kind {
	if v.kind != unopened {
		return v.kind
	}
	switch v.stored[0] {
	case '[':
		v.kind = list
		v.addElements(v.stored)
	case '{':
		v.openObject()
	default:
		v.kind = scalar
		v.literal = v.stored
	}
	return v.kind
}

func (v *value) openObject() {
	members := jsontext.Members(v.stored)
	tag, content := tagged.Read(members)
	switch {
	case tag == "" || v.plain:
	case tag == tagged.Map && jsontext.IsList(content):
		v.openPairs(content)
		return
	case tag == tagged.Tuple && jsontext.IsList(content):
		v.kind = tuple
		v.addElements(content)
		return
	case tag == tagged.Float && content != nil:
		v.kind = nonFinite
		v.literal = content
		return
	// An enum that derives from str or int is one to LangGraph too.
	case tag == tagged.Enum && content != nil && !jsontext.IsList(content) && !jsontext.IsObject(content):
		v.kind = scalar
		v.literal = content
		return
	case !keepsTag(v.stored):
		v.kind = opaque
		return
	}
	v.kind = dict
	for _, m := range members {
		v.add(jsontext.Quote(m.Key), m.Value)
	}
}

func (v *value) addElements(stored []byte) {
	for _, element := range jsontext.Items(stored) {
		v.children = append(v.children, &value{stored: element, plain: v.plain})
	}
}

func (v *value) openPairs(pairs []byte) {
	v.kind = dict
	for key, stored := range tagged.Pairs(pairs) {
		v.add(key, stored)
	}
}

func (v *value) add(key, stored []byte) {
	child := &value{stored: stored, key: key, plain: v.plain}
	v.children = append(v.children, child)
	name, isString := jsontext.Unquote(key)
	if !isString {
		return
	}
	if v.named == nil {
		v.named = map[string]*value{}
	}
	v.named[name] = child
}

// keepsTag reports whether an object's tag is no known one, but a key that a plain client wrote.
func keepsTag(object []byte) bool {
	plain := langchain.Plain(object)
	return jsontext.IsObject(plain) && tagged.Is(jsontext.Members(plain))
}

func (v *value) isDict() bool { return v.open() == dict }

// elements gives nothing unless the value is a list.
func (v *value) elements() []*value {
	if v.open() != list {
		return nil
	}
	return v.children
}

// member gives nil unless the value is a dict with that key.
func (v *value) member(name string) *value {
	v.open()
	return v.named[name]
}
