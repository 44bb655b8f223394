package records

import (
	"cmp"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// A caller that retries a call itself gives each further attempt the first one's key, then attemptMark and the
// attempt's number. Each is a task of its own, whose id leads back to that of the first.
const attemptMark = "\x1e"

// splitAttempt gives 0 for the key of a first attempt.
func splitAttempt(key string) (firstKey string, attempt uint32) {
	mark := strings.LastIndex(key, attemptMark)
	if mark < 0 {
		return key, 0
	}
	digits := key[mark+len(attemptMark):]
	number, err := strconv.ParseUint(digits, 10, 32)
	// Two different keys must never give one id.
	if err != nil || digits[0] == '0' {
		return key, 0
	}
	return key[:mark], uint32(number)
}

// flipAttempt turns the id of a first attempt into that of a later one, and back.
func flipAttempt(taskID string, attempt uint32) string {
	if attempt == 0 {
		return taskID
	}
	id, _ := uuid.Parse(taskID) // every task's id is one
	end := id[len(id)-4:]
	binary.BigEndian.PutUint32(end, binary.BigEndian.Uint32(end)^attempt)
	return id.String()
}

// IdempotencyKey is what a task's code is given in place of its id, or "" if the id serves. callKey is empty unless the
// task is a call.
func IdempotencyKey(inherited *recordpb.Inheritance, taskID, callKey string) string {
	_, attempt := splitAttempt(callKey)
	if attempt == 0 {
		return OwnKey(inherited, taskID)
	}
	first := flipAttempt(taskID, attempt)
	return cmp.Or(OwnKey(inherited, first), first)
}
