package budget

import (
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Default is a third of the memory that the process may use: the least of GOMEMLIMIT, its container's limit and the
// machine's memory. The rest is for garbage, for caches, and for runs that grow after they have been let in.
func Default() int {
	const whenUnknown = 3 << 30
	allowed := uint64(debug.SetMemoryLimit(-1))
	known, err := memlimit.FromSystem()
	if err != nil {
		known = whenUnknown
	}
	allowed = min(allowed, known)
	contained, err := memlimit.FromCgroup()
	if err == nil {
		allowed = min(allowed, contained)
	}
	return int(allowed / 3)
}
