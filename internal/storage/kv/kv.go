// Package kv is the narrow storage contract: guarded atomic commits and ordered range reads.
// checkpoint.proto defines the operations.
package kv

import (
	"context"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// Partitions is fixed by the storage format.
	Partitions = 64
	// MaxReadLimit is the most entries that one read may ask for.
	MaxReadLimit = 10000
	// MaxReadBytes ends a read early: the entry that passes it is the last.
	MaxReadBytes = 8 << 20
)

// Store is a backend, or a connection to one. It is safe for concurrent use.
type Store interface {
	// Do returns one outcome for each operation, with any failure in the outcome. Operations
	// are independent and may run in any order. Do does not retry a failure. It may still read
	// the operations after ctx ends, so the caller must not change them; the outcomes are the
	// caller's own.
	Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome
	// Inspect reports on the backend's health and settings.
	Inspect(ctx context.Context) []*pb.Check
	Close() error
}
