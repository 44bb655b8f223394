package attempt

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/stepmesh/stepmesh/coordinator/internal/machine"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
)

// Number counts the task's attempts from 1.
func Number(record *recordpb.Task) uint32 { return record.GetFailures() + 1 }

// Begin notes that a worker has the task.
func Begin(env *machine.Env, record *recordpb.Task) {
	if record.GetFirstAttemptAt() == 0 {
		record.FirstAttemptAt = env.Now.UnixNano()
	}
	record.LastFailure = ""
}

// executionID names the task's current execution. A new owner works out the same one from the record.
func executionID(record *recordpb.Task) uint64 {
	return mix(record.GetGeneration(), record.GetExecutions())
}

// InnerGeneration is the generation of the calls and the subgraph of the task's current attempt.
func InnerGeneration(record *recordpb.Task) uint64 {
	return mix(^record.GetGeneration(), record.GetFailures())
}

// mix must never change, since what it gives is stored, and is held by workers across an upgrade.
func mix(generation uint64, count uint32) uint64 {
	var both [12]byte
	binary.BigEndian.PutUint64(both[:], generation)
	binary.BigEndian.PutUint32(both[8:], count)
	return xxhash.Sum64(both[:])
}
