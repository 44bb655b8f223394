package rediskv

import (
	"bytes"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A read of up to this many entries is a plain ZRANGE. A longer one needs read.lua to bound its size.
const maxPlainRead = 4

func readWords(op *pb.Operation, by naming) []any {
	read := op.GetRead()
	key := redisKey(op, read.GetTable())
	from, to := lexRange(read.GetStart(), read.GetEnd())
	if read.GetCount() {
		return []any{"ZLEXCOUNT", key, from, to}
	}
	if read.GetReverse() {
		from, to = to, from
	}
	words := make([]any, 0, 9)
	if read.GetLimit() <= maxPlainRead || bytes.Equal(read.GetEnd(), successor(read.GetStart())) {
		words = append(words, "ZRANGE", key, from, to, "BYLEX", "LIMIT", "0", read.GetLimit())
	} else {
		command, name := readScript.invoke(by)
		words = append(words, command, name, 1, key, from, to, read.GetLimit(), kv.MaxReadBytes)
	}
	if read.GetReverse() {
		words = append(words, "REV")
	}
	return words
}

func readOutcome(op *pb.Operation, members []string) *pb.Outcome {
	page := kv.NewPage(op.GetRead())
	size := 0
	for _, member := range members {
		key, value, ok := decodeMember([]byte(member))
		if !ok {
			return kv.Failure(fault.New(fault.CorruptRecord,
				"Redis key %s has a member that Stepmesh did not write", redisKey(op, op.GetRead().GetTable())))
		}
		size += len(member)
		hasRoom := page.Add(key, value)
		if !hasRoom {
			break
		}
	}
	// The script counts encoded bytes, so it may stop a little before the page is full.
	page.Outcome.More = page.Outcome.More || size > kv.MaxReadBytes
	return page.Outcome
}
