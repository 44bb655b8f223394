package records

// Span is a range of keys: from Start up to, but not including, End.
type Span struct{ Start, End string }

// Key is the span of one key.
func Key(key string) Span { return Span{key, key + "\x00"} }

// Prefix is the span of the keys that start with a prefix of UTF-8 text.
func Prefix(prefix string) Span { return Span{prefix, prefix + "\xff"} }

// WholeTable is the span of all keys.
func WholeTable() Span { return Prefix("") }

// From is the span of the keys under a prefix that go on with id or a later one.
func From(prefix string, id uint64) Span { return Span{prefix + Hex(id), prefix + "\xff"} }

// Below is the span of the keys under a prefix that go on with an id before id.
func Below(prefix string, id uint64) Span { return Span{prefix, prefix + Hex(id)} }

func (s Span) holds(key []byte) bool { return string(key) >= s.Start && string(key) < s.End }
