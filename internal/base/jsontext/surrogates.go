package jsontext

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf16"
)

const escapeLength = len(`\ud83d`)

// MendSurrogates puts "?" for each escape that is half a surrogate pair, as LangGraph does. JSON's
// grammar allows such a half, but UTF-8 cannot hold it, and many parsers refuse the whole text.
func MendSurrogates(text []byte) []byte {
	if !bytes.Contains(text, []byte(`\ud`)) && !bytes.Contains(text, []byte(`\uD`)) {
		return text
	}
	mended := make([]byte, 0, len(text))
	for {
		start := bytes.IndexByte(text, '\\')
		if start < 0 {
			return append(mended, text...)
		}
		mended = append(mended, text[:start]...)
		text = text[start:]
		switch first := escaped(text); {
		case !utf16.IsSurrogate(first):
			// The second byte may be a backslash, which starts no escape.
			mended = append(mended, text[:2]...)
			text = text[2:]
		case utf16.DecodeRune(first, escaped(text[escapeLength:])) == unicode.ReplacementChar:
			mended = append(mended, '?')
			text = text[escapeLength:]
		default:
			mended = append(mended, text[:2*escapeLength]...)
			text = text[2*escapeLength:]
		}
	}
}

// escaped returns the code in the \u escape that text starts with, or 0 if it starts with none.
func escaped(text []byte) rune {
	if !bytes.HasPrefix(text, []byte(`\u`)) {
		return 0
	}
	code, _ := strconv.ParseUint(string(text[2:escapeLength]), 16, 16) // clean text has four digits here
	return rune(code)
}
