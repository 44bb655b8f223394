package jsontext

import "slices"

// Fields is an object that is being edited. It keeps its keys' order.
type Fields []Member

// Get returns the value under a key, or nil.
func (f Fields) Get(key string) []byte { return Find(f, key) }

// Text returns the string under a key, or "".
func (f Fields) Text(key string) string {
	text, _ := Unquote(f.Get(key))
	return text
}

// Without returns a copy that lacks the keys.
func (f Fields) Without(keys ...string) Fields {
	return slices.DeleteFunc(slices.Clone(f), func(m Member) bool { return slices.Contains(keys, m.Key) })
}

// With returns a copy that has the key last, with this value.
func (f Fields) With(key string, value []byte) Fields {
	return append(f.Without(key), Member{Key: key, Value: value})
}

// WithAll lays the members of another object over these. Text that is no object adds nothing.
func (f Fields) WithAll(other []byte) Fields {
	if !IsObject(other) {
		return f
	}
	added := Members(other)
	replaced := make(map[string]bool, len(added))
	for _, m := range added {
		replaced[m.Key] = true
	}
	kept := slices.DeleteFunc(slices.Clone(f), func(m Member) bool { return replaced[m.Key] })
	return append(kept, added...)
}

// WithDefault gives a key that is absent or null the JSON in value. Like append, it may reuse f's memory.
func (f Fields) WithDefault(key, value string) Fields {
	switch held := f.Get(key); {
	case held == nil:
		return append(f, Member{Key: key, Value: []byte(value)})
	case held[0] == 'n' && value != "null":
		return f.With(key, []byte(value))
	}
	return f
}

// Map changes each value in place, and returns f.
func (f Fields) Map(change func([]byte) []byte) Fields {
	for i := range f {
		f[i].Value = change(f[i].Value)
	}
	return f
}

// Bytes joins the members.
func (f Fields) Bytes() []byte { return Object(f...) }

// MapItems returns a list with each item changed.
func MapItems(list []byte, change func([]byte) []byte) []byte {
	items := Items(list)
	for i := range items {
		items[i] = change(items[i])
	}
	return List(items)
}

// IsObject reports whether text, which may be empty, is an object.
func IsObject(text []byte) bool { return len(text) > 0 && text[0] == '{' }

// IsList reports whether text, which may be empty, is a list.
func IsList(text []byte) bool { return len(text) > 0 && text[0] == '[' }
