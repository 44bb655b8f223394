// Package records lays the mesh's data out in the store's tables. Every key is built here.
//
// A thread is one table, so that it is written under one guard and deleted in one step:
//
//	f                                  its fence
//	t                                  the thread
//	c/<id>                             a top-level checkpoint
//	n/<top-level id>/<ns hash>/<id>    a subgraph's checkpoint, under the one that started it
//	v/<chain>/<version>                a value, in full or as a delta
//	p/<checkpoint>/<start id>/<task>   a task of an unmerged superstep; a later start id wins
//	r/<run>, o/<order>, q/<order>      a run; the list of runs; the queue of runs
//	x/<run>                            marks a run whose events table exists
//	j/<key>                            a journal entry
//	k/<id>                             the settings of the runs from that id on
//	s/<version>                        a shape that a factory has built
//
// Ids, versions and start ids are times in nanoseconds, written as 16 hex digits, so that everything
// a run stored sorts after its start id.
package records

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/stepmesh/stepmesh/internal/engine/superstep"
	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Keys and prefixes of a thread's table.
const (
	FenceKey      = "f"
	ThreadKey     = "t"
	Checkpoints   = "c/"
	Nested        = "n/"
	Blobs         = "v/"
	Tasks         = "p/"
	Runs          = "r/"
	RunOrder      = "o/"
	RunQueue      = "q/"
	Replays       = "x/"
	Journal       = "j/"
	keptSettings  = "k/"
	shapes        = "s/"
	callSuffix    = "/call"
	previewSuffix = "preview"
)

// Tables other than threads' own. Those that start with "_" span namespaces.
const (
	// ActiveTable lists, in each partition, the threads that have an owner or need one.
	ActiveTable = "_active"
	// DueTable lists, in each partition, the sweeper's jobs by time.
	DueTable = "_due"
	// LeaseTable and GraphTable are in partition 0.
	LeaseTable = "_leases"
	GraphTable = "graphs"
	ItemTable  = "items"
	CacheTable = "cache"
	indexTable = "threads"
	// VectorTable has the embeddings of ItemTable's entries, under the same keys.
	VectorTable = "vectors"
	// AssistantTable is in partition 0.
	AssistantTable = "assistants"
	// ProjectTable is in partition 0. It has each namespace's settings, and lists the guarded ones.
	ProjectTable = "_projects"
)

// Prefixes of ProjectTable's keys, which go on with a namespace.
const (
	ProjectSettings = "p/"
	ProjectGuarded  = "g/"
)

// DefaultNamespace stands in for an empty one, and for any in a table that spans namespaces.
const DefaultNamespace = "default"

var namespacePattern = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)

// Namespace checks a namespace, which is the one piece of users' text that keys hold as it is.
func Namespace(name string) (string, error) {
	if name == "" || name == DefaultNamespace {
		return DefaultNamespace, nil
	}
	if !namespacePattern.MatchString(name) {
		return "", fault.New(fault.InvalidArgument, "namespace %.80q must be up to 63 lower-case letters, digits and hyphens", name)
	}
	return name, nil
}

// Address finds a thread.
type Address struct {
	Namespace string
	// Key is a hash of the thread's id.
	Key string
}

// AddressOf returns the address of a thread.
func AddressOf(namespace, threadID string) Address {
	hash := sha256.Sum256([]byte(threadID))
	return Address{namespace, hex.EncodeToString(hash[:16])}
}

// Identify gives the ids of a request's thread and run, which are the same for any repeat of it.
func Identify(namespace string, request *pb.RunRequest) (threadID, runID string) {
	derive := func(kind string) string {
		return uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s %s %q %q", kind, namespace, request.GetThreadId(), request.GetIdempotencyKey())).String()
	}
	return cmp.Or(request.GetThreadId(), derive("thread")), derive("run")
}

// Valid reports whether a key from outside could be a thread's.
func (a Address) Valid() bool {
	return len(a.Key) == 32 && strings.TrimLeft(a.Key, "0123456789abcdef") == ""
}

func (a Address) partition() uint32 {
	n, _ := strconv.ParseUint(a.Key[:2], 16, 8)
	return uint32(n) % kv.Partitions
}

// Table is the name of the thread's own table.
func (a Address) Table() string { return "t." + a.Key }

// EventTable holds a run's events, in batches keyed by their last id.
func (a Address) EventTable(runID string) string { return "e." + a.Key + "." + runID }

// ActiveKey is the thread's entry in ActiveTable.
func (a Address) ActiveKey(owner string) string { return owner + "/" + a.Namespace + "/" + a.Key }

// ParseActiveKey is the inverse of ActiveKey.
func ParseActiveKey(key string) (owner string, address Address) {
	owner, rest, _ := strings.Cut(key, "/")
	address.Namespace, address.Key, _ = strings.Cut(rest, "/")
	return owner, address
}

// PartitionOf spreads other records by a name.
func PartitionOf(name string) uint32 { return AddressOf("", name).partition() }

// Hex writes an id so that ids sort as text.
func Hex(id uint64) string {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], id)
	return hex.EncodeToString(raw[:])
}

// ParseHex is the inverse of Hex. It gives 0 for anything else.
func ParseHex(text string) uint64 {
	id, err := strconv.ParseUint(text, 16, 64)
	if err != nil || len(text) != 16 {
		return 0
	}
	return id
}

// IDs gives ids that rise with time, so that none is used again even if the store forgets it.
type IDs struct{ last atomic.Uint64 }

// After returns a new id above floor.
func (ids *IDs) After(floor uint64) uint64 {
	for {
		last := ids.last.Load()
		next := max(last+1, uint64(time.Now().UnixNano()))
		if ids.last.CompareAndSwap(last, next) {
			return max(next, floor+1)
		}
	}
}

// TimeOf returns when an id was made.
func TimeOf(id uint64) time.Time { return time.Unix(0, int64(id)) }

// TaskID is a UUID whose first half is the id of the checkpoint that the task follows.
func TaskID(c *recordpb.Checkpoint, task superstep.Task) string {
	return DerivedID(c.GetId(), Hex(c.GetSalt()), task.Node+":"+strconv.Itoa(task.Send))
}

// DerivedID is the id of a task after a checkpoint that belongs to owner and goes by key.
func DerivedID(checkpoint uint64, owner, key string) string {
	hash := sha256.Sum256([]byte(owner + "/" + key))
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], checkpoint)
	copy(id[8:], hash[:])
	return id.String()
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

// checkpointPrefix starts the keys of a namespace's checkpoints.
func checkpointPrefix(ns string) string {
	if ns == "" {
		return Checkpoints
	}
	first, _, _ := strings.Cut(ns, "|")
	_, _, root := ParseSegment(first)
	hash := sha256.Sum256([]byte(ns))
	return Nested + Hex(root) + "/" + hex.EncodeToString(hash[:12]) + "/"
}

func blobKey(chain, version uint64) string { return Blobs + Hex(chain) + "/" + Hex(version) }

func taskPrefix(checkpoint uint64) string { return Tasks + Hex(checkpoint) + "/" }

// Span is a range of keys: from Start up to, but not including, End.
type Span struct{ Start, End string }

// Key is the span of one key.
func Key(key string) Span { return Span{key, key + "\x00"} }

// Prefix is the span of the keys that start with a prefix of UTF-8 text.
func Prefix(prefix string) Span { return Span{prefix, prefix + "\xff"} }

// From is the span of the keys under a prefix that go on with id or a later one.
func From(prefix string, id uint64) Span { return Span{prefix + Hex(id), prefix + "\xff"} }

// Below is the span of the keys under a prefix that go on with an id before id.
func Below(prefix string, id uint64) Span { return Span{prefix, prefix + Hex(id)} }

func (s Span) holds(key []byte) bool { return string(key) >= s.Start && string(key) < s.End }

// Later is the time d after t in Unix nanoseconds, or the latest time that those can hold.
func Later(t time.Time, d time.Duration) int64 {
	return t.UnixNano() + min(int64(d), math.MaxInt64-t.UnixNano())
}
