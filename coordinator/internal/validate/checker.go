// Package validate checks what comes from clients and workers, and compacts its JSON in place. It keeps no state.
package validate

import (
	"github.com/stepmesh/stepmesh/internal/base/jsontext"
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

// Update checks the Sends and the writes of a task's result.
func (c *Checker) Update(update *pb.Update) {
	c.sends(update.GetSends())
	for _, w := range update.GetWrites() {
		if c.err != nil {
			return
		}
		// The channel is named only on failure, since this runs for every write.
		c.Required("", &w.Value)
		if c.err != nil {
			named := fault.New(fault.Of(c.err).GetCode(), "its write to %.300q%v", w.GetChannel(), c.err)
			c.err = named.InChannel(w.GetChannel())
		}
	}
}

func (c *Checker) sends(sends []*pb.Send) {
	for _, send := range sends {
		c.Required("the argument of a Send", &send.Arg)
	}
}
