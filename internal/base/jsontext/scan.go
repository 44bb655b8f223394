package jsontext

import (
	"bytes"
	"iter"
	"slices"
)

// Most of a state's bytes are in long strings. A parser looks at each of them, and copies or unescapes it. These
// functions only find where things end, which is several times as fast. They accept any text without panicking.

// parts gives what stands between the commas of a list or an object, or nothing if text has another opening.
func parts(text []byte, opening byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		text := bytes.TrimSpace(text)
		if len(text) == 0 || text[0] != opening {
			return
		}
		for at := 1; at < len(text); {
			end := partEnd(text, at)
			part := bytes.TrimSpace(text[at:end])
			if len(part) == 0 || !yield(slices.Clip(part)) {
				return
			}
			at = end + 1
		}
	}
}

// stringEnd gives the offset after the string that starts at an offset, or the end of the text.
func stringEnd(text []byte, start int) int {
	for at := start + 1; at < len(text); at++ {
		quote := bytes.IndexByte(text[at:], '"')
		if quote < 0 {
			break
		}
		at += quote
		backslashes := 0
		for at-1-backslashes > start && text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at + 1
		}
	}
	return len(text)
}

// partEnd gives the offset of the comma or the bracket that ends the part at an offset, or the end of the text.
func partEnd(text []byte, start int) int {
	depth := 0
	for at := start; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = stringEnd(text, at) - 1
		case '[', '{':
			depth++
		case ']', '}':
			depth--
			if depth < 0 {
				return at
			}
		case ',':
			if depth == 0 {
				return at
			}
		}
	}
	return len(text)
}

// survey gives how deep a text nests, and whether it has white space outside its strings.
func survey(text []byte) (deepest int, hasSpace bool) {
	depth := 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = stringEnd(text, at) - 1
		case '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ']', '}':
			depth--
		case ' ', '\t', '\n', '\r':
			hasSpace = true
		}
	}
	return deepest, hasSpace
}

// Commas counts those outside strings, which is about how many values a text has.
func Commas(text []byte) (count int) {
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = stringEnd(text, at) - 1
		case ',':
			count++
		}
	}
	return count
}
