package httpapi

import (
	"iter"
	"net/http"
)

// longList is a reply that is sent as its entries are read, so that it is never all in memory. Each is a T in JSON.
type longList[T any] iter.Seq2[[]byte, error]

func (longList[T]) JSONSchemaAlias() any { return []T{} }

func (l longList[T]) sendTo(c *call) error { return l.sendBetween(c, "", "") }

// sendBetween gathers a piece before it sends anything, so a short list that fails still gets its error.
func (l longList[T]) sendBetween(c *call, opening, closing string) error {
	text := []byte(opening)
	before := byte('[')
	for entry, err := range l {
		if err != nil {
			return c.orHidden(err)
		}
		text = append(text, before)
		text = append(text, entry...)
		before = ','
		if len(text) < pieceBytes {
			continue
		}
		if err := c.sendPiece(text); err != nil {
			return err
		}
		text = nil
	}
	if before == '[' {
		text = append(text, before)
	}
	text = append(text, ']')
	return c.sendPiece(append(text, closing...))
}

func (c *call) sendPiece(text []byte) error {
	if hidden := c.checkAgain(); hidden != nil {
		return hidden
	}
	if !c.begun {
		c.begin(http.StatusOK, "application/json")
	}
	_, err := c.w.Write(text)
	c.hold.Release()
	return err
}

// orHidden replaces an error that could tell of a thread which the user may no longer see.
func (c *call) orHidden(err error) error {
	if hidden := c.checkAgain(); hidden != nil {
		return hidden
	}
	return err
}
