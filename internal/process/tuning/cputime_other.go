//go:build !unix

package tuning

import "time"

func cpuTime() (used time.Duration, isKnown bool) { return 0, false }
