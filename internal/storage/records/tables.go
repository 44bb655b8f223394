package records

import (
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// NamespaceShard is partition 0 of a namespace, where its GraphTable and AssistantTable are.
func NamespaceShard(namespace string) Shard { return Shard{Namespace: namespace} }

// MeshShard is partition 0 of the tables that span namespaces, whose names start with "_".
func MeshShard() Shard { return NamespaceShard(DefaultNamespace) }

// EventTable holds a run's events, in batches.
func (a Address) EventTable(runID string) string { return "e." + a.Key + "." + runID }

// EventKey is the key of the batch that ends with the event lastID. LastID is its inverse.
func EventKey(lastID uint64) string { return Hex(lastID) }

// EventsAfter holds the batches that have an event after the given one.
func EventsAfter(id uint64) Span { return From("", id+1) }

// indexTable lists, in each partition, a namespace's threads under each term that finds them.
const indexTable = "threads"

// The kinds of term, which a hash of the term's text follows. Every thread is listed under allTerm.
const (
	allTerm      = "all"
	statusTerm   = "s"
	graphTerm    = "g"
	versionTerm  = "v"
	metadataTerm = "m"
)

// unseenTerm lists a thread whose runs its status does not show: one that has delayed or held runs, and a temporary one
// that is busy. A temporary thread has no other term.
const unseenTerm = "runs"

// cancelledTerm lists a thread that a cancelled run has left idle.
const cancelledTerm = "cut"

func term(kind, text string) string { return kind + hashOf(text)[:hexDigits] }

func termPrefix(term string) string { return term + "/" }

// byChange starts the entries that list threads by their last change. The others list them by their creation. No term
// starts with it.
const byChange = "u"

// position is a thread's place under a term. It inverts the time, so that the newest thread sorts first.
func (a Address) position(at time.Time) string { return Hex(^uint64(at.UnixNano())) + "/" + a.Key }

func (a Address) indexKey(term string, at time.Time) string { return termPrefix(term) + a.position(at) }

// indexedThread gives the Address.Key in an indexKey or a position.
func indexedThread(key string) string { return key[strings.LastIndex(key, "/")+1:] }

// ActiveTable lists, in each partition, the threads that have an owner or need one.
const ActiveTable = "_active"

// ActiveKey is the thread's entry in ActiveTable.
func (a Address) ActiveKey(owner string) string { return owner + "/" + a.Namespace + "/" + a.Key }

// ParseActiveKey is the inverse of ActiveKey.
func ParseActiveKey(key string) (owner string, address Address) {
	owner, rest, _ := strings.Cut(key, "/")
	address.Namespace, address.Key, _ = strings.Cut(rest, "/")
	return owner, address
}

// ActiveUnder holds one owner's entries in ActiveTable.
func ActiveUnder(owner string) Span { return Prefix(owner + "/") }

// DueTable lists, in each partition, the sweeper's jobs by time.
const DueTable = "_due"

func dueKey(at int64, job *recordpb.Due) string {
	// A job is of one kind, so the other kinds add nothing.
	identity := job.GetThread() + job.GetTable() + job.GetSchedule() + job.GetDelivery() +
		job.GetEvents().GetThread() + job.GetEvents().GetRunId() +
		job.GetItem().GetTable() + string(job.GetItem().GetKey())
	return Hex(uint64(at)) + "/" + hashOf(job.GetNamespace()+"/"+identity)
}

// DueAt gives the time of the job with this key, in Unix nanoseconds.
func DueAt(key string) int64 {
	at, _, _ := strings.Cut(key, "/")
	return int64(ParseHex(at))
}

// DueBefore holds the jobs whose time is before t.
func DueBefore(t time.Time) Span { return Below("", uint64(t.UnixNano())) }

// LeaseTable is in MeshShard. Its keys are the leases' ids.
const LeaseTable = "_leases"

// namespaceTable is in MeshShard. It lists the namespaces that are in use, and what has been done to all their threads.
const namespaceTable = "_namespaces"

// The prefixes of namespaceTable's keys, which a namespace follows.
const (
	knownNamespaces    = "n/"
	indexedNamespaces  = "i/"
	retainedNamespaces = "r/"
)

// ProjectTable is in MeshShard. It has each namespace's settings, and lists the guarded ones.
const ProjectTable = "_projects"

// ProjectKey is the key of a namespace's settings.
func ProjectKey(namespace string) string { return "p/" + namespace }

// GuardedKey is the key that is present while a namespace has auth.
func GuardedKey(namespace string) string { return "g/" + namespace }

// AllGuarded holds every GuardedKey.
func AllGuarded() Span { return Prefix(GuardedKey("")) }

// GraphTable has a namespace's graphs, the spec of each of their versions, and its tools.
const GraphTable = "graphs"

// GraphKey is the key of a graph's list of versions.
func GraphKey(name string) string { return "g/" + name }

// AllGraphs holds every GraphKey.
func AllGraphs() Span { return Prefix(GraphKey("")) }

// SpecKey is the key of the spec of one version of a graph.
func SpecKey(name, version string) string { return "s/" + version + "/" + name }

// ToolKey is the key of a tool's spec.
func ToolKey(name string) string { return "t/" + name }

// AllTools holds every ToolKey.
func AllTools() Span { return Prefix(ToolKey("")) }

// AssistantTable has a namespace's assistants, and each of their versions.
const AssistantTable = "assistants"

// AssistantKey is the key of an assistant's current version.
func AssistantKey(id string) string { return "a/" + id }

// AllAssistants holds every AssistantKey.
func AllAssistants() Span { return Prefix(AssistantKey("")) }

// AssistantVersionKey is the key of one version of an assistant.
func AssistantVersionKey(id string, version uint64) string { return versionPrefix(id) + Hex(version) }

// AssistantVersions holds every AssistantVersionKey of one assistant.
func AssistantVersions(id string) Span { return Prefix(versionPrefix(id)) }

func versionPrefix(id string) string { return "v/" + hashOf(id) + "/" }
