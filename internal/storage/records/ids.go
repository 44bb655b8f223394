package records

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// hexDigits is the length of an id as text.
const hexDigits = 16

// Hex writes an id so that ids sort as text.
func Hex(id uint64) string {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], id)
	return hex.EncodeToString(raw[:])
}

// ParseHex is the inverse of Hex. It gives 0 for anything else.
func ParseHex(text string) uint64 {
	id, err := strconv.ParseUint(text, 16, 64)
	if err != nil || len(text) != hexDigits {
		return 0
	}
	return id
}

// IDs gives ids that rise with time, so that none is used again even if the store forgets it.
type IDs struct{ last atomic.Uint64 }

// After returns a new id that is above floor, and no earlier than now.
func (ids *IDs) After(now time.Time, floor uint64) uint64 {
	for {
		last := ids.last.Load()
		next := max(last+1, uint64(max(now.UnixNano(), 0)))
		swapped := ids.last.CompareAndSwap(last, next)
		if swapped {
			return max(next, floor+1)
		}
	}
}

// TimeOf returns when an id was made.
func TimeOf(id uint64) time.Time { return time.Unix(0, int64(id)) }

// Later is the time d after t in Unix nanoseconds, or the latest time that those can hold.
func Later(t time.Time, d time.Duration) int64 {
	return t.UnixNano() + min(int64(d), math.MaxInt64-t.UnixNano())
}

// Identify gives the ids of a request's thread and run, which are the same for any repeat of it.
func Identify(namespace string, request *pb.RunRequest) (threadID, runID string) {
	derive := func(kind string) string {
		name := fmt.Appendf(nil, "%s %s %q %q", kind, namespace, request.GetThreadId(), request.GetIdempotencyKey())
		return uuid.NewSHA1(uuid.Nil, name).String()
	}
	return cmp.Or(request.GetThreadId(), derive("thread")), derive("run")
}

// StepID is the id under which the tasks that follow a checkpoint are kept. It is the checkpoint's own, unless that
// is a migration's. So a migration leaves tasks their ids, their questions and their nested graphs.
func StepID(c *recordpb.Checkpoint) uint64 { return cmp.Or(c.GetTasksOf(), c.GetId()) }

// TaskID is a UUID whose first half is the [StepID] of the checkpoint that the task follows.
func TaskID(c *recordpb.Checkpoint, task superstep.Task) string {
	node := cmp.Or(c.GetFormerNames()[task.Node], task.Node)
	return DerivedID(StepID(c), Hex(c.GetSalt()), node+":"+strconv.Itoa(task.Send))
}

// DerivedID is the id of a task that follows a checkpoint. parent is its caller's id or the
// checkpoint's salt, and key tells it from the parent's other tasks.
func DerivedID(checkpoint uint64, parent, key string) string {
	hash := sha256.Sum256([]byte(parent + "/" + key))
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], checkpoint)
	copy(id[8:], hash[:])
	return id.String()
}

// OwnKey is the idempotency key of a task that a thread has inherited from its original, or "" for any other task.
func OwnKey(inherited *recordpb.Inheritance, taskID string) string {
	if inherited == nil {
		return ""
	}
	id, _ := uuid.Parse(taskID) // every task's id is one
	checkpoint := binary.BigEndian.Uint64(id[:])
	if checkpoint > inherited.GetNewest() {
		return ""
	}
	return DerivedID(checkpoint, Hex(inherited.GetSalt()), taskID)
}

var segmentSafe = strings.NewReplacer("|", "_", ":", "_")

// ChildNS is where the checkpoints of a task's subgraph are.
func ChildNS(ns, name, taskID string) string {
	segment := segmentSafe.Replace(name) + ":" + taskID
	if ns == "" {
		return segment
	}
	return ns + "|" + segment
}

// Segments splits a checkpoint namespace.
func Segments(ns string) []string {
	if ns == "" {
		return nil
	}
	return strings.Split(ns, "|")
}

// ParseSegment gives the node and task of a segment, and the checkpoint that the task follows.
func ParseSegment(segment string) (node, taskID string, checkpoint uint64) {
	node, taskID, _ = strings.Cut(segment, ":")
	id, _ := uuid.Parse(taskID) // a bad one finds no checkpoint
	return node, taskID, binary.BigEndian.Uint64(id[:])
}

// Caller is the task that a nested graph runs for.
type Caller struct {
	// NS and Checkpoint say which checkpoint the task follows.
	NS         string
	Checkpoint uint64
	// Name is that of the code that the task ran.
	Name, TaskID string
	// Suffix tells one invoked graph from the task's others. It is empty, or starts with the separator.
	Suffix string
}

// CallerOf takes a namespace apart. It reports false if that names no task.
func CallerOf(ns string) (Caller, bool) {
	segments := Segments(ns)
	for i, segment := range slices.Backward(segments) {
		name, taskID, checkpoint := ParseSegment(segment)
		if taskID == "" {
			continue
		}
		own := strings.Join(segments[:i+1], "|")
		caller := Caller{
			NS: strings.Join(
				segments[:i],
				"|",
			),
			Checkpoint: checkpoint,
			Name:       name,
			TaskID:     taskID,
			Suffix:     ns[len(own):],
		}
		return caller, checkpoint != 0
	}
	return Caller{}, false
}

// InvocationOf gives the namespace that says which task a checkpoint in ns was made for.
func InvocationOf(ns string, record *recordpb.Checkpoint) string {
	return cmp.Or(record.GetInvocation(), ns)
}

// CallID is the id of a call. runner is the name of the code that its caller runs, since an error handler has its
// node's task id, but calls of its own.
func CallID(checkpoint uint64, callerID, runner, key string) string {
	firstKey, attempt := splitAttempt(key)
	return flipAttempt(DerivedID(checkpoint, callerID+"/"+runner, firstKey), attempt)
}

// InvocationID is the id of the record that stands for an invocation, beside those of its caller's superstep.
func InvocationID(caller Caller) string {
	return CallID(caller.Checkpoint, caller.TaskID, caller.Name, "invocation "+caller.Suffix)
}
