package graph

import (
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// jsonFields lists the fields of a struct that encoding/json would see.
func jsonFields(t reflect.Type) []channel {
	fields, _ := resolveFields(t)
	return fields
}

// resolveFields gives each name to the least deeply embedded of its fields, or among those to the
// one with a tag. It also returns the names for which that leaves several, and so none.
func resolveFields(t reflect.Type) (fields []channel, ambiguous []string) {
	if t.Kind() != reflect.Struct {
		return nil, nil
	}
	all := collectFields(t, channel{}, nil)
	rank := func(c channel) int {
		if c.tagged {
			return 2 * len(c.index)
		}
		return 2*len(c.index) + 1
	}
	for _, c := range all {
		outranked := false
		equals := 0
		for _, other := range all {
			if other.name == c.name {
				outranked = outranked || rank(other) < rank(c)
				if rank(other) == rank(c) {
					equals++
				}
			}
		}
		switch {
		case outranked:
		case equals == 1:
			fields = append(fields, c)
		case !slices.Contains(ambiguous, c.name):
			ambiguous = append(ambiguous, c.name)
		}
	}
	return fields, ambiguous
}

// collectFields lists the fields of t, which lies at the place of outer, and of the structs that it embeds.
func collectFields(t reflect.Type, outer channel, enclosing []reflect.Type) (fields []channel) {
	if slices.Contains(enclosing, t) {
		return nil
	}
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		c := channel{
			name:     name,
			reducer:  f.Tag.Get("reducer"),
			typ:      f.Type,
			index:    slices.Concat(outer.index, f.Index),
			offset:   outer.offset + f.Offset,
			tagged:   usableAsKey(name),
			quoted:   slices.Contains(strings.Split(options, ","), "string"),
			indirect: outer.indirect,
		}
		if !c.tagged {
			c.name = f.Name
		}
		switch inner := pointee(f.Type); {
		case tag == "-":
		case f.Anonymous && !c.tagged && inner.Kind() == reflect.Struct:
			c.indirect = c.indirect || inner != f.Type
			fields = append(fields, collectFields(inner, c, append(enclosing, t))...)
		case f.IsExported():
			fields = append(fields, c)
		}
	}
	return fields
}

// usableAsKey reports whether encoding/json accepts the name in a tag.
func usableAsKey(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		printableASCII := r >= ' ' && r <= '~' && !strings.ContainsRune("\"'`\\", r)
		return !printableASCII && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
