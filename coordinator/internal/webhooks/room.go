package webhooks

import "sync"

// A receiver that hangs can fill only a part of the room for tries.
const (
	mostTries          = 512
	mostTriesPerOrigin = 64
	// Past mostBytes of bodies in memory, no further try begins.
	mostBytes = 32 << 20
)

// room counts the tries that are under way. The zero value is empty.
type room struct {
	mu       sync.Mutex
	tries    int
	bytes    uint64
	byOrigin map[string]int
}

// take reports whether there is room for another try. If there is, give must follow.
func (r *room) take(origin string, bytes uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tries >= mostTries || r.byOrigin[origin] >= mostTriesPerOrigin || r.bytes > mostBytes {
		return false
	}
	if r.byOrigin == nil {
		r.byOrigin = map[string]int{}
	}
	r.tries++
	r.bytes += bytes
	r.byOrigin[origin]++
	return true
}

func (r *room) give(origin string, bytes uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tries--
	r.bytes -= bytes
	r.byOrigin[origin]--
	if r.byOrigin[origin] == 0 {
		delete(r.byOrigin, origin)
	}
}

// IsSending reports whether a try is under way.
func (s *Sender) IsSending() bool {
	s.room.mu.Lock()
	defer s.room.mu.Unlock()
	return s.room.tries > 0
}
