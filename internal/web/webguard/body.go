package webguard

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/stepmesh/stepmesh/internal/transport/budget"
)

const (
	// bodyCopies is how often a body is in memory on its way to the store and to a worker.
	bodyCopies = 8
	// firstPiece is the first guess at a length that is not known.
	firstPiece = 2 << 10
)

// ReadBody reads a request's body once the hold in its context has room for it. A body that is refused for want of
// room has been read and dropped, since many clients look at no response until they have sent all of their request.
func ReadBody(r *http.Request) ([]byte, error) {
	var body bytes.Buffer
	err := readInto(r.Context(), &body, r.Body, int(r.ContentLength))
	if err != nil {
		_, _ = io.Copy(io.Discard, r.Body) // there is an error to report already
		return nil, err
	}
	return body.Bytes(), nil
}

// readInto takes a negative length for one that is not known, and then doubles its guess until the body ends.
func readInto(ctx context.Context, body *bytes.Buffer, from io.Reader, length int) error {
	size := length
	if length < 0 {
		size = firstPiece
	}
	for ; ; size = max(2*size, firstPiece) {
		if err := budget.Need(ctx, bodyCopies*size); err != nil {
			return err
		}
		wanted := size - body.Len()
		body.Grow(wanted + bytes.MinRead)
		read, err := body.ReadFrom(io.LimitReader(from, int64(wanted)+1))
		if err != nil || int(read) <= wanted {
			return err
		}
	}
}
