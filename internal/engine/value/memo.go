package value

// memo is what a reader made of a list.
type memo struct {
	// head is the length of that list's head.
	head int
	made any
}

// Remember keeps what was made of a list, for [Value.Recall] on it and on the lists that extend it.
func (v *Value) Remember(made any) {
	v.lineage.mu.Lock()
	defer v.lineage.mu.Unlock()
	if v.lineage != noLineage && len(v.head) >= v.lineage.memo.head {
		v.lineage.memo = memo{len(v.head), made}
	}
}

// Recall returns what was remembered of a list that v starts with, or nil; and the items that
// follow those, as a list.
func (v *Value) Recall() (made any, rest []byte) {
	v.lineage.mu.Lock()
	known := v.lineage.memo
	v.lineage.mu.Unlock()
	switch {
	case known.made == nil || known.head > len(v.head):
		return nil, nil
	case known.head == len(v.head):
		return known.made, []byte("[]")
	case v.head[known.head] != ',':
		return nil, nil
	}
	return known.made, append(append([]byte("["), v.head[known.head+1:]...), v.last)
}
