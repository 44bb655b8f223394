package rpc

import (
	"testing"
	"time"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestALargeMessageIsWaitedFor(t *testing.T) {
	for size, want := range map[uint64]int{0: 3, 10<<20 - 100: 13} {
		var p Pulse
		p.Heard()
		p.Expect(&pb.Heartbeat{UpcomingBytes: size})
		beats := 0
		for _, silent := p.Beat(time.Second); !silent; _, silent = p.Beat(time.Second) {
			beats++
		}
		if beats != want {
			t.Errorf("a message of %d bytes got %d beats, want %d", size, beats, want)
		}
	}
}
