package rediskv

import (
	"bytes"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A table is one sorted set in which every score is 0, so that members sort as bytes. A member is
// the escaped key, a terminator and the value. Escaping writes 0x00 as 0x01 0x01 and 0x01 as
// 0x01 0x02, which keeps the order of keys and leaves the terminator below all of their bytes.
const (
	terminator = 0x00
	escape     = 0x01

	keyPrefix = "stepmesh:"
)

// redisKey is where a table lives. The partition is its hash tag.
func redisKey(op *pb.Operation, table string) string { return keyPrefix + kv.TableID(op, table) }

// absentKey is a key in the operation's hash slot that never exists, since no table has an empty name.
func absentKey(op *pb.Operation) string { return redisKey(op, "") }

func appendEscaped(dst, key []byte) []byte {
	for _, c := range key {
		if c <= escape {
			dst = append(dst, escape, c+1)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

func encodeMember(key, value []byte) []byte {
	member := appendEscaped(make([]byte, 0, 2*len(key)+1+len(value)), key)
	return append(append(member, terminator), value...)
}

// decodeMember unescapes in place, so key and value share the member's memory.
func decodeMember(member []byte) (key, value []byte, ok bool) {
	escaped, value, found := bytes.Cut(member, []byte{terminator})
	if !found || len(escaped) == 0 {
		return nil, nil, false
	}
	key = escaped[:0:len(escaped)]
	for i := 0; i < len(escaped); i++ {
		c := escaped[i]
		if c == escape {
			i++
			if i == len(escaped) || escaped[i] > escape+1 {
				return nil, nil, false
			}
			c = escaped[i] - 1
		}
		key = append(key, c)
	}
	return key, value, true
}

// lexRange gives the BYLEX bounds of the keys from start up to, but not including, end.
func lexRange(start, end []byte) (low, high []byte) {
	if len(end) == 0 {
		return lexBound('[', start), []byte{'+'}
	}
	return lexBound('[', start), lexBound('(', end)
}

func lexBound(kind byte, key []byte) []byte {
	return appendEscaped(append(make([]byte, 0, 1+2*len(key)), kind), key)
}

// successor is the first key after key.
func successor(key []byte) []byte { return append(key[:len(key):len(key)], 0) }
