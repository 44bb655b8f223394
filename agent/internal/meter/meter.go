// Package meter lets a model's client say how many requests one reply took, so that each counts as a call.
package meter

import (
	"context"
	"sync"

	"github.com/stepmesh/stepmesh/graph"
)

// Meter holds the usage of each request.
type Meter struct {
	mu       sync.Mutex
	requests []graph.Usage
	sum      graph.Usage
}

type key struct{}

// Start gives the context for one reply.
func Start(ctx context.Context) (context.Context, *Meter) {
	m := new(Meter)
	return context.WithValue(ctx, key{}, m), m
}

// Record notes a request, if the context has a meter and the request has spent anything.
func Record(ctx context.Context, usage graph.Usage) {
	m, found := ctx.Value(key{}).(*Meter)
	if !found || usage == (graph.Usage{}) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, usage)
	m.sum = m.sum.Plus(usage)
}

// Split divides a reply's usage among its requests. If they do not add up to it, the reply counts as one request.
func (m *Meter) Split(total graph.Usage) []graph.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sum != total {
		return []graph.Usage{total}
	}
	return m.requests
}
