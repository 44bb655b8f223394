package rpc

import (
	"sync/atomic"
	"time"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	missedBeats = 3
	// slowestLink is the rate, in bytes a second, at which a large message is still waited for.
	slowestLink = 1 << 20
)

// Pulse tells when the other end of a Work stream has gone silent. It counts beats instead of
// time, so that a pause of this process does not look like silence.
type Pulse struct {
	heard    atomic.Bool
	upcoming atomic.Uint64
	missed   int
}

// Heard notes that something has arrived.
func (p *Pulse) Heard() {
	p.heard.Store(true)
	p.upcoming.Store(0)
}

// Expect notes a heartbeat's word that a large message follows.
func (p *Pulse) Expect(beat *pb.Heartbeat) {
	p.upcoming.Store(min(beat.GetUpcomingBytes(), MaxMessage))
}

// Beat is called once an interval, by one goroutine. It reports whether the interval was quiet,
// and whether too many have been.
func (p *Pulse) Beat(interval time.Duration) (quiet, silent bool) {
	p.missed++
	heard := p.heard.Swap(false)
	if heard {
		p.missed = 0
	}
	overdue := time.Duration(p.missed-missedBeats) * interval
	allowance := time.Duration(p.upcoming.Load()) * time.Second / slowestLink
	return p.missed > 0, overdue >= allowance
}
