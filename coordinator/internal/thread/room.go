package thread

import (
	"fmt"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
)

const (
	// leastForWork is about what a thread's loop and its machine take, whatever the state.
	leastForWork = 32 << 10
	// stateCopies is how often the state is in memory on its way from the store to a worker.
	stateCopies = 4
)

// NoRoom means that a request was not begun, since its caller's hold could not be raised to Bytes at once.
type NoRoom struct{ Bytes int }

func (n *NoRoom) Error() string { return fmt.Sprintf("the request needs %d bytes of memory", n.Bytes) }

// MakeRoom comes before a run or a state edit loads the thread's state, and adds so many bytes to it.
func (s *State) MakeRoom(hold *budget.Hold, added int) error {
	head, _ := s.draft.Newest("") // that one is in memory
	bytes := leastForWork + stateCopies*(records.SizeOf(head.GetValues())+added)
	hasRoom := hold.Try(bytes)
	if !hasRoom {
		return &NoRoom{Bytes: bytes}
	}
	return nil
}
