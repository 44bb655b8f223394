package worker

import (
	"math"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// suspects counts the running tasks that have lost workers, by how many such tasks each allows at once.
type suspects map[int]int

// notSuspect stands in for that limit, for any other task.
const notSuspect = 0

// suspectLimit is how many suspects a worker with so many slots may run while it runs a ticket's task.
func suspectLimit(ticket *pb.Ticket, slots int) int {
	switch suspicion := ticket.GetSuspicion(); {
	case ticket.GetAlone() || suspicion > 2:
		return 1
	case suspicion == 2:
		return max(slots/8, 1)
	case suspicion == 1:
		return max(slots/2, 1)
	}
	return notSuspect
}

// admits reports whether one more task keeps within its own limit, and within those of the others.
func (s suspects) admits(limit int) bool {
	if limit == notSuspect {
		return true
	}
	running := 0
	strictest := math.MaxInt
	for other, count := range s {
		running += count
		strictest = min(strictest, other)
	}
	return running < min(limit, strictest)
}

func (s suspects) add(limit, count int) {
	if limit == notSuspect {
		return
	}
	s[limit] += count
	if s[limit] == 0 {
		delete(s, limit)
	}
}
