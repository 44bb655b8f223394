package gateway

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	frozenBeats = 3
	// leastFrozenFor holds when heartbeats are quicker than pings can be.
	leastFrozenFor = 3 * rpc.WatchedPingAfter
	// longestTransit keeps a busy stream from earning time without end.
	longestTransit = 16 * time.Second
)

// pingWatch tells a frozen worker from one whose code is only blocked, by whether its gRPC library still answers pings.
// It counts beats instead of time, so that a pause of this process does not look like silence.
type pingWatch struct {
	reads    *atomic.Uint64
	seen     uint64
	quietFor time.Duration
	// sent counts the bytes that were written since the last beat, and inTransit is the time that they may still take.
	sent      atomic.Int64
	inTransit time.Duration
}

// watchPings gives nil on a server that does not watch its peers.
func watchPings(call context.Context) *pingWatch {
	reads := rpc.ReadsOf(call)
	if reads == nil {
		return nil
	}
	return &pingWatch{reads: reads}
}

// wrote notes bytes that a ping may be stuck behind. They are allowed a second for each MiB.
func (p *pingWatch) wrote(bytes int) {
	if p != nil {
		p.sent.Add(int64(bytes))
	}
}

// beat is called once an interval, and reports whether the worker is frozen. A nil watch never says so.
func (p *pingWatch) beat(interval time.Duration) (frozen bool) {
	if p == nil {
		return false
	}
	p.inTransit = max(p.inTransit-interval, 0) + time.Duration(p.sent.Swap(0)>>20)*time.Second
	p.inTransit = min(p.inTransit, longestTransit)
	p.quietFor += interval
	if reads := p.reads.Load(); reads != p.seen {
		p.seen = reads
		p.quietFor = 0
	}
	return p.quietFor >= max(frozenBeats*interval, leastFrozenFor)+p.inTransit
}
