package httpapi

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"github.com/google/uuid"
)

const (
	keyHeader   = "Idempotency-Key"
	maxKeyBytes = 255
)

// readKey joins the request's Idempotency-Key with its user, so that nobody's key finds another's run or thread.
func (c *call) readKey() error {
	given := c.r.Header.Get(keyHeader)
	if given == "" {
		return nil
	}
	if len(given) > maxKeyBytes {
		return invalid("%s must have at most %d bytes", keyHeader, maxKeyBytes)
	}
	if err := c.authenticate(); err != nil {
		return err
	}
	c.key = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", c.user.GetIdentity(), given)))
	return nil
}

// keyFor is the idempotency key of one of the calls that the request makes.
func (c *call) keyFor(what string) string {
	if c.key == "" {
		return rand.Text()
	}
	return c.key + " " + what
}

// newID is the id of something that the request creates. A repeat of a request that has a key gets the same one.
func (c *call) newID(what string) string {
	if c.key == "" {
		return uuid.NewString()
	}
	return uuid.NewSHA1(uuid.Nil, []byte(c.keyFor(what))).String()
}

// idOrNew gives a creation the id that it lacks. Only a repeat can then find that taken, and is given what it made.
func (c *call) idOrNew(id, ifExists *string, what string) {
	if *id != "" {
		return
	}
	*id = c.newID(what)
	if c.key != "" && (*ifExists == "" || *ifExists == "raise") {
		*ifExists = "do_nothing"
	}
}

func (b *threadCreation) chooseID(c *call) { c.idOrNew(&b.ThreadID, &b.IfExists, "thread") }

func (b *assistantCreation) chooseID(c *call) { c.idOrNew(&b.AssistantID, &b.IfExists, "assistant") }

func (b *threadCopy) chooseID(c *call) { b.id = c.newID("copy of " + c.threadID()) }
