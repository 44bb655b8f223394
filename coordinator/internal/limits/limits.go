// Package limits holds those of a coordinator's settings that its parts go by. coordinator.Config describes each,
// checks it, and gives it its default.
package limits

import "time"

// Limits never change once a coordinator has started.
type Limits struct {
	Grace            time.Duration
	ReplayWindow     time.Duration
	ThreadTTL        time.Duration
	RetireAfter      time.Duration
	KeepCheckpoints  uint32
	MaxBytes         int
	MaxFanOut        int
	MaxQueuedRuns    int
	MaxActiveThreads int
	MaxActiveBytes   int
}
