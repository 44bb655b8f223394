package run

import (
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/engine/value"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// In a loop, a call often returns what the one before it did, with a little added. Such results are stored as a chain
// of values, which their records quote. Any other result stays in its record, and goes with its superstep.

// saveRecord stores the record of one of a superstep's tasks or calls.
func (r *Run) saveRecord(step *pendingStep, id string, record *recordpb.Task) {
	step.hasRecords = true
	var sources []*value.Value
	if proto.Size(record) >= quote.Smallest {
		sources = records.Sources(step.State)
	}
	if chained := r.chainResult(step, record); chained != nil {
		sources = append(sources, chained)
	}
	r.draft.SaveTask(step.Checkpoint, r.startID(), id, record, sources)
}

// chainResult gives a call's result as a stored value, if it mostly repeats the superstep's last large one. Otherwise
// it gives nil.
func (r *Run) chainResult(step *pendingStep, record *recordpb.Task) *value.Value {
	text := record.GetValue()
	if len(text) == 0 {
		text = record.GetNotes()
	}
	if len(text) < quote.Smallest {
		return nil
	}
	last := step.lastResult
	step.lastResult = value.New(text)
	if last == nil || !mostlyRepeats(text, last.Bytes()) {
		return nil
	}
	r.draft.SaveValue(last)
	step.lastResult = step.lastResult.After(last)
	r.draft.SaveValue(step.lastResult)
	return step.lastResult
}

func mostlyRepeats(text, earlier []byte) bool {
	var corpus quote.Corpus
	corpus.Add(earlier)
	repeated := 0
	for _, piece := range corpus.Quote(text) {
		repeated += int(piece.GetLength())
	}
	return 2*repeated > len(text)
}
