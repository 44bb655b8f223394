package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

// pieceBytes is how much of a stream is gathered before it is sent.
const pieceBytes = 256 << 10

// response is a reply that stays open, and shows that it is alive.
type response struct {
	c     *call
	close func()
	// mu orders the heartbeat's writes and the handler's.
	mu sync.Mutex
}

// open sends the headers. The caller must close the response before its handler returns.
func (c *call) open(contentType, heartbeat string) *response {
	c.w.Header().Set("X-Accel-Buffering", "no")
	c.begin(http.StatusOK, contentType)
	c.hold.Release() // the request has been passed on, and the reply may take hours
	ctx, cancel := context.WithCancel(c.ctx)
	var beating sync.WaitGroup
	r := &response{c: c, close: func() {
		cancel()
		beating.Wait()
	}}
	beating.Go(func() {
		err := r.write(nil) // this sends the headers
		for err == nil {
			if waited := rpc.Sleep(ctx, c.Heartbeat); !waited {
				return
			}
			err = r.write([]byte(heartbeat))
		}
	})
	return r
}

func (c *call) openEvents() *response { return c.open("text/event-stream", ": heartbeat\n\n") }

func (r *response) write(text []byte) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err = r.c.w.Write(text)
	if err == nil {
		err = http.NewResponseController(r.c.w).Flush()
	}
	r.c.stalled = r.c.stalled || err != nil
	return err
}

// appendFrame adds a server-sent event. Only its name can hold users' text that is not JSON.
func appendFrame(text []byte, name string, data []byte, id string) []byte {
	text = fmt.Appendf(text, "event: %s\ndata: %s\n", lineBreaks.Replace(name), data)
	if id != "" {
		text = fmt.Appendf(text, "id: %s\n", id)
	}
	return append(text, '\n')
}

var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ")
