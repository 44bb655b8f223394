// Package records lays the mesh's data out in the store's tables. Every key and every table's name
// is built here: keys.go has a thread's own table, tables.go the tables that threads share, and
// itemkeys.go the long-term store.
//
// A thread is one table, so that it is written under one guard and deleted in one step:
//
//	f                                  its fence
//	t                                  the thread
//	c/<id>                             a top-level checkpoint
//	n/<top-level id>/<ns hash>/<id>    a nested graph's checkpoint, under the one that started it
//	l/<ns hash>/<id>                   a checkpoint of a graph that remembers its earlier invocations
//	v/<chain>/<version>                a value, in full or as a delta
//	p/<checkpoint>/<start id>/<task>   a task of a superstep that was not merged; a later start id wins
//	r/<run>, o/<order>, q/<order>      a run; the list of runs; the queue of runs
//	x/<run>                            marks a run whose events table exists
//	j/<key>                            a journal entry
//	k/<id>                             the settings of the runs from that id on
//	s/<version>                        a shape that a factory has built, or of an invoked graph
//	i/<name hash>/<key hash>/<number>  a sent event that no wait has taken
//	u/<number>                         one that the active run has taken
//	d/<id hash>, e/<number>            the id of a sent event; which id that one had
//	y/<time>/<order>                   a run whose delay has not ended
//
// Ids, versions and start ids are times in nanoseconds, written as 16 hex digits, so that everything
// a run stored sorts after its start id.
package records

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// The keys of a thread's table that there is one of.
const (
	FenceKey  = "f"
	ThreadKey = "t"
)

// The prefixes of the other keys of a thread's table. Outside this package they are for Prefix, From
// and Below. A function below builds each whole key.
const (
	Checkpoints  = "c/"
	Nested       = "n/"
	Lasting      = "l/"
	Blobs        = "v/"
	Tasks        = "p/"
	Runs         = "r/"
	RunOrder     = "o/"
	RunQueue     = "q/"
	Replays      = "x/"
	Journal      = "j/"
	keptSettings = "k/"
	shapes       = "s/"
	inbox        = "i/"
	TakenEvents  = "u/"
	eventIDs     = "d/"
	eventNumbers = "e/"
	DelayedRuns  = "y/"
)

// The ends of the keys under Tasks that hold something other than a task's record.
const (
	callSuffix    = "/call"
	previewSuffix = "preview"
)

// nsHashBytes is how much of a checkpoint namespace's hash goes into a key.
const nsHashBytes = 12

// Table is the name of the thread's own table.
func (a Address) Table() string { return "t." + a.Key }

// StagingTable returns a new name for a table that is filled first, and then becomes a thread's.
func StagingTable() string { return "s." + rand.Text() }

// RunKey is the key of a run's record.
func RunKey(runID string) string { return Runs + runID }

// RunOrderKey is the key of a run's entry in the thread's list of runs.
func RunOrderKey(order uint64) string { return RunOrder + Hex(order) }

// RunQueueKey is the key of a run's entry in the thread's queue.
func RunQueueKey(order uint64) string { return RunQueue + Hex(order) }

// DelayedRunKey is the key of a run's entry among those with a delay.
func DelayedRunKey(run *recordpb.Run) string {
	return DelayedRuns + Hex(uint64(run.GetInfo().GetNotBefore().AsTime().UnixNano())) + "/" + Hex(run.GetOrder())
}

// InboxSpan holds the kept events with a name and a key, oldest first.
func InboxSpan(name, key string) Span { return Prefix(inbox + hashOf(name) + "/" + hashOf(key) + "/") }

// InboxKey is the key of a kept event.
func InboxKey(kept *recordpb.KeptEvent) string {
	return InboxSpan(kept.GetEvent().GetName(), kept.GetEvent().GetKey()).Start + Hex(kept.GetNumber())
}

// TakenEventKey is where a kept event goes when a run takes it.
func TakenEventKey(kept *recordpb.KeptEvent) string { return TakenEvents + Hex(kept.GetNumber()) }

// EventIDKey is present while a thread remembers that it has been sent an event.
func EventIDKey(event *pb.SentEvent) string {
	return eventIDs + hashOf(hashOf(event.GetName())+event.GetId())
}

// EventNumberKey links to the EventIDKey of the thread's event with this number.
func EventNumberKey(number uint64) string { return eventNumbers + Hex(number) }

// ReplayKey is the key of the mark that a run's events are stored.
func ReplayKey(runID string) string { return Replays + runID }

// ParseReplayKey is the inverse of ReplayKey.
func ParseReplayKey(key string) (runID string) { return strings.TrimPrefix(key, Replays) }

// JournalKey is the key of a journal entry.
func JournalKey(name string) string { return Journal + name }

// JournalSpan holds the journal entries that a query asks for.
func JournalSpan(query *pb.JournalQuery) Span {
	span := Prefix(JournalKey(query.GetPrefix()))
	if before := query.GetBefore(); before != "" {
		span.End = min(span.End, JournalKey(before))
	}
	return span
}

// checkpointPrefix starts the keys of a namespace's checkpoints.
func checkpointPrefix(ns string) string {
	if ns == "" {
		return Checkpoints
	}
	hash := sha256.Sum256([]byte(ns))
	folder := hex.EncodeToString(hash[:nsHashBytes]) + "/"
	for _, segment := range Segments(ns) {
		if _, taskID, root := ParseSegment(segment); taskID != "" {
			return Nested + Hex(root) + "/" + folder
		}
	}
	return Lasting + folder
}

func checkpointKey(ns string, id uint64) string { return checkpointPrefix(ns) + Hex(id) }

// chainStart sorts after the values of all earlier chains, and before those of this one.
func chainStart(chain uint64) string { return Blobs + Hex(chain) }

func chainPrefix(chain uint64) string { return chainStart(chain) + "/" }

func blobKey(chain, version uint64) string { return Blobs + Hex(chain) + "/" + Hex(version) }

func taskPrefix(checkpoint uint64) string { return Tasks + Hex(checkpoint) + "/" }

func taskKey(checkpoint, startID uint64, name string) string {
	return taskPrefix(checkpoint) + Hex(startID) + "/" + name
}

// isTaskKeyOf reports whether key is a taskKey with this start id.
func isTaskKeyOf(key string, startID uint64) bool {
	return strings.HasPrefix(key, Tasks) && strings.Contains(key, "/"+Hex(startID)+"/")
}

func settingsKey(id uint64) string { return keptSettings + Hex(id) }

func shapeKey(version string) string { return shapes + version }

// LastID is the id at the end of an entry's key, or 0 if it ends in none.
func LastID(entry *pb.Entry) uint64 {
	key := entry.GetKey()
	return ParseHex(string(key[max(0, len(key)-hexDigits):]))
}
