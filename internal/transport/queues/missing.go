package queues

import "fmt"

// MissingError says that some queues could not be made, and that the others which were asked for exist.
type MissingError struct {
	Queues []Queue
	// Cause is why the first of them could not be made.
	Cause error
}

func (e *MissingError) Error() string {
	return fmt.Sprintf("%d of the queues could not be made: %v", len(e.Queues), e.Cause)
}

func (e *MissingError) Unwrap() error { return e.Cause }
