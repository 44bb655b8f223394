package view

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// Stamp stands for a thread's newest checkpoint, with the records of the tasks that follow it. A thread can change
// without a new checkpoint: a command amends the old one, a task fails or asks again, or a nested graph goes on or is
// edited. Each of these changes the stamp.
func Stamp(head *recordpb.Checkpoint, tasks map[string]*recordpb.Task) string {
	hash := xxhash.New()
	note := func(facts ...any) { _, _ = fmt.Fprintln(hash, facts...) } // a hash takes any write
	note(head.GetAmendedBy())
	for _, id := range slices.Sorted(maps.Keys(tasks)) {
		task := tasks[id]
		note(id, int32(task.GetStatus()), task.GetGeneration(), task.GetPausedIn(), task.GetReopenedBy())
		note(task.GetExecutions(), len(task.GetAnswers()))
		for _, asked := range task.GetInterrupts() {
			note(asked.GetId(), xxhash.Sum64(asked.GetValue()))
		}
	}
	return records.Hex(head.GetId()) + "-" + records.Hex(hash.Sum64())
}
