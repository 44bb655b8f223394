// Package validate checks what comes from clients and workers, and compacts its JSON in place. It keeps no state.
package validate

import (
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/engine/quote"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Checker makes a series of checks, and remembers the first that fails. In each, what names the thing for the error.
type Checker struct{ err error }

// Err is the first failure, or nil.
func (c *Checker) Err() error { return c.err }

// Add takes the outcome of a check that was made elsewhere.
func (c *Checker) Add(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Size checks a size in bytes.
func (c *Checker) Size(what string, size, limit int) {
	if c.err == nil && size > limit {
		c.err = fault.TooLarge(what, size, limit)
	}
}

// Required checks and compacts JSON.
func (c *Checker) Required(what string, text *[]byte) {
	if c.err != nil {
		return
	}
	clean, err := jsontext.Clean(*text)
	if err != nil {
		c.err = fault.BadJSON(what, err)
		return
	}
	*text = clean
}

// Optional is Required for JSON that may be absent.
func (c *Checker) Optional(what string, text *[]byte) {
	if len(*text) > 0 {
		c.Required(what, text)
	}
}

// Object is Optional for an object. It turns null into absence.
func (c *Checker) Object(what string, text *[]byte) {
	c.Optional(what, text)
	if c.err != nil || len(*text) == 0 {
		return
	}
	switch first := (*text)[0]; first {
	case '{':
	case 'n':
		*text = nil
	default:
		c.err = fault.New(fault.InvalidArgument, "%s must be a JSON object, not %s", what, jsontext.Kind(first))
	}
}

// maxSendsFactor is how many times the size limit a list of Sends may come to with all that they share spelled out.
// It bounds the time that checking them takes.
const maxSendsFactor = 32

// Spelled gives the text that pieces stand for. It is nil after a failure.
func (c *Checker) Spelled(what string, text quote.Text, err error, maxBytes int) []byte {
	if err != nil {
		c.Add(fault.New(fault.InvalidArgument, "%s: %v", what, err))
	}
	c.Size(what, text.Len(), maxBytes)
	if c.err != nil {
		return nil
	}
	return text.Bytes()
}

// Update checks the writes and the Sends of a task's result, which may quote the task's state. Afterwards its writes
// are whole, and its Sends quote only each other.
func (c *Checker) Update(update *pb.Update, reader *quote.Reader, maxBytes int) {
	room := maxBytes
	for _, w := range update.GetWrites() {
		if len(w.GetPieces()) > 0 {
			text, err := reader.Text(w.GetPieces())
			c.Size("its result", maxBytes-room+text.Len(), maxBytes)
			w.Value = c.Spelled("its result", text, err, maxBytes)
			w.Pieces = nil
		}
		if c.err != nil {
			return
		}
		room -= len(w.GetValue())
		// The channel is named only on failure, since this runs for every write.
		c.Required("", &w.Value)
		if c.err != nil {
			named := fault.New(fault.Of(c.err).GetCode(), "its write to %.300q%v", w.GetChannel(), c.err)
			c.err = named.InChannel(w.GetChannel())
		}
	}
	c.sends(update.GetSends(), reader, maxBytes)
}

// sends rewrites a list so that what its Sends share is in it once, whether or not their sender saw to that.
func (c *Checker) sends(sends []*pb.Send, reader *quote.Reader, maxBytes int) {
	const what = "the argument of a Send"
	var writer quote.Writer
	spelled := 0
	shared := 0
	for i, send := range sends {
		text, err := reader.Arg(send)
		spelled += text.Len()
		c.Size("the total of its Sends, with all that they share spelled out,", spelled, maxSendsFactor*maxBytes)
		arg := c.Spelled(what, text, err, maxBytes)
		c.Required(what, &arg)
		if c.err != nil {
			return
		}
		sends[i] = writer.Send(send.GetNode(), arg)
		shared += sends[i].SizeVT()
		c.Size("the total of its Sends", shared, maxBytes)
	}
}
