package tickets

import (
	"time"

	"github.com/stepmesh/stepmesh/internal/base/mailbox"
)

// outbox makes a connection's writes on one goroutine. They then share system calls, and nobody
// waits while NATS is slow. None has to arrive: a ticket that is lost or not acked comes again.
type outbox[T any] struct {
	*mailbox.Box[T]
	stop, stopped chan struct{}
}

// newOutbox returns one that rests after each batch.
func newOutbox[T any](rest time.Duration, write func(T)) *outbox[T] {
	o := &outbox[T]{mailbox.New[T](), make(chan struct{}, 1), make(chan struct{})}
	go func() {
		defer close(o.stopped)
		_ = o.Drain(o.stop, func(items []T) error {
			for _, item := range items {
				write(item)
			}
			time.Sleep(rest)
			return nil
		})
		o.Close()
	}()
	return o
}

// flush writes what is waiting, and refuses more.
func (o *outbox[T]) flush() {
	select {
	case o.stop <- struct{}{}:
	default:
	}
	<-o.stopped
}
