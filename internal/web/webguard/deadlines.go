package webguard

import (
	"net/http"
	"slices"
	"time"
)

// pieceBytes is how much of a reply a client must take within the guard's patience.
const pieceBytes = 256 << 10

// paced drops a client that stops reading. It has no deadline between writes, so a stream may be idle.
// The errors of setting one are ignored, since all of a server's connections have deadlines.
type paced struct {
	http.ResponseWriter
	control  *http.ResponseController
	patience time.Duration
}

// pace also bounds the time for the request's body, which the server drains even for a route that
// refuses it. The server lifts that deadline at the body's end.
func pace(w http.ResponseWriter, r *http.Request, patience time.Duration) paced {
	p := paced{w, http.NewResponseController(w), patience}
	if r.ContentLength != 0 {
		_ = p.control.SetReadDeadline(time.Now().Add(patience))
	}
	return p
}

func (p paced) setDeadline() { _ = p.control.SetWriteDeadline(time.Now().Add(p.patience)) }

func (p paced) clearDeadline() { _ = p.control.SetWriteDeadline(time.Time{}) }

func (p paced) Write(text []byte) (written int, _ error) {
	defer p.clearDeadline()
	for piece := range slices.Chunk(text, pieceBytes) {
		p.setDeadline()
		n, err := p.ResponseWriter.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// Unwrap lets a WebSocket take the connection over.
func (p paced) Unwrap() http.ResponseWriter { return p.ResponseWriter }

// FlushError is what an http.ResponseController calls.
func (p paced) FlushError() error {
	defer p.clearDeadline()
	p.setDeadline()
	return p.control.Flush()
}
