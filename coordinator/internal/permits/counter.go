package permits

import (
	"math"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// subject is what one allowance applies to: all the tasks under a limit, or those of one key.
type subject struct {
	namespace, limit string
	perKey           bool
	key              string
}

// counter counts a subject's tasks.
type counter struct {
	subject
	// allowance is nil if the limit has none for the subject, or has been deleted.
	allowance *pb.Allowance
	// slotsAllow is 0 unless the limit goes by its pool's slots.
	slotsAllow int

	// waiting and held count permits. Of the held ones, some are borrowed, some of the rest are calling, and some have
	// not started.
	waiting, held, borrowed, calling, unstarted int
	// starts counts those within the allowance's period.
	starts int
	// turn is when one of its tasks last got a permit or ended, or the counter was made.
	turn uint64
}

func (c *counter) isEmpty() bool { return c.waiting == 0 && c.held == 0 && c.starts == 0 }

func (c *counter) running() int { return c.held - c.borrowed }

// gate is a counter as one permit meets it.
type gate struct {
	*counter
	isBorrowed bool
}

// room is how many more such permits the allowance has room for. One that has not started counts against the rate,
// since it may start at any moment.
func (g gate) room() int {
	room := math.MaxInt
	if most := int(g.allowance.GetConcurrency()); most > 0 && !g.isBorrowed {
		room = most - g.running()
	}
	if most := int(g.allowance.GetRate()); most > 0 {
		room = min(room, most-g.starts-g.unstarted)
	}
	return room
}

func (g gate) lacksSlots() bool {
	return g.slotsAllow > 0 && !g.isBorrowed && g.running()-g.calling >= g.slotsAllow
}

func (g gate) isShut() bool { return g.room() <= 0 || g.lacksSlots() }

// allowedBySlots leaves some tickets in the queue, so that a worker never waits for the arbiter.
func allowedBySlots(slots int) int { return slots + max(1, slots/4) }
