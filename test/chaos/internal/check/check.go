// Package check finds broken promises in the evidence of a campaign. It touches no mesh.
package check

import (
	"fmt"
	"io"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/test/chaos/internal/faults"
	"github.com/stepmesh/stepmesh/test/chaos/internal/ledger"
	"github.com/stepmesh/stepmesh/test/chaos/internal/waiting"
	"github.com/stepmesh/stepmesh/test/chaos/internal/workload"
)

// Anomaly is a kind of broken promise.
type Anomaly string

// The anomalies.
const (
	WrongState   Anomaly = "wrong states"
	LostRun      Anomaly = "lost runs"
	StuckThread  Anomaly = "stuck threads"
	BrokenStream Anomaly = "gaps or repeats in streams"
	Rerun        Anomaly = "reruns of accepted tasks"
	SecondStart  Anomaly = "second starts without a worker's fault"
	MixedRun     Anomaly = "runs that left a build which had a worker"
	WrongEvents  Anomaly = "lost, doubled or reordered events"
	WrongOutcome Anomaly = "races with a deadline whose outcome was not as told"
	WrongTick    Anomaly = "schedules with a lost or doubled tick"
	WrongWebhook Anomaly = "lost or doubled webhooks"
	PastLimit    Anomaly = "starts past a limit"
)

var anomalies = []Anomaly{
	WrongState, LostRun, StuckThread, BrokenStream, Rerun, SecondStart, MixedRun,
	WrongEvents, WrongOutcome, WrongTick, WrongWebhook, PastLimit,
}

// Thread is what a client was told about a thread, and what the mesh held at the end.
type Thread struct {
	ID     string
	Script workload.Script
	Told   []workload.Run
	Stored Stored
}

// Stored is a thread as it was read back after the last fault.
type Stored struct {
	Status pb.ThreadStatus
	Values string
	// History describes each checkpoint, newest first.
	History []string
	Runs    map[string]pb.RunStatus
	// Replays holds the events of the runs that were streamed, by run id.
	Replays map[string][]*pb.Event
	// Err is why the thread could not be read.
	Err error
}

// Evidence is all that a campaign has seen.
type Evidence struct {
	// Quiet holds each script's thread from before the first fault, streamed.
	Quiet   map[workload.Script]Thread
	Threads []Thread
	Ledger  ledger.Contents
	Faults  []faults.Inflicted
	// Waiting is what the callers of package waiting saw, and Limited the ledger of its tasks under limits.
	Waiting waiting.Evidence
	Limited ledger.Contents
}

// Report is the verdict on a campaign.
type Report struct {
	// Findings describes each anomaly that was found.
	Findings map[Anomaly][]string
	// Excused counts the repeated starts that a fault of their own worker explains.
	Excused int
	// Moved counts the runs that changed their build once it had no sound worker.
	Moved int
	// MostAtOnce is the most tasks that ran together under the limit on concurrency.
	MostAtOnce int
}

// Check examines the evidence.
func Check(evidence Evidence) *Report {
	r := &Report{Findings: map[Anomaly][]string{}}
	for _, thread := range evidence.Threads {
		r.checkThread(thread, evidence.Quiet[thread.Script])
	}
	r.checkStarts(evidence)
	r.checkBuilds(evidence)
	r.checkWaiting(evidence)
	return r
}

func (r *Report) add(anomaly Anomaly, thread, format string, args ...any) {
	r.Findings[anomaly] = append(r.Findings[anomaly], "thread "+thread+": "+fmt.Sprintf(format, args...))
}

// Clean reports whether every count is zero.
func (r *Report) Clean() bool { return len(r.Findings) == 0 }

// Print writes each count, with up to examples of its findings.
func (r *Report) Print(w io.Writer, examples int) {
	for _, anomaly := range anomalies {
		found := r.Findings[anomaly]
		fmt.Fprintf(w, "%6d  %s\n", len(found), anomaly)
		for _, finding := range found[:min(len(found), examples)] {
			fmt.Fprintf(w, "          %s\n", finding)
		}
	}
}
