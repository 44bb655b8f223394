// Package seam lets Stepmesh's packages share what their public types do not export, so that no
// internal type becomes part of the API.
package seam

// Slot is embedded in a public struct, under an unexported alias whose name ends in Slot, which
// tells the linter that it is in use. Only this module can open it.
type Slot[T any] struct{ value T }

func (s *Slot[T]) slot() *T { return &s.value }

// Holder is a pointer to a struct that embeds a Slot.
type Holder[T any] interface{ slot() *T }

// Of returns the place in a holder's slot.
func Of[T any](holder Holder[T]) *T { return holder.slot() }
