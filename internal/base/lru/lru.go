// Package lru is a cache that is bounded by the total size of its entries.
package lru

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Cache is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu          sync.Mutex
	entries     *simplelru.LRU[K, sized[V]]
	used, limit int
}

type sized[V any] struct {
	value V
	size  int
}

// New returns a cache that holds up to limit bytes.
func New[K comparable, V any](limit int) *Cache[K, V] {
	c := &Cache[K, V]{limit: limit}
	evicted := func(_ K, e sized[V]) { c.used -= e.size }
	c.entries, _ = simplelru.NewLRU(math.MaxInt, evicted) // fails only on a size below 1
	return c
}

// Resize changes the limit.
func (c *Cache[K, V]) Resize(limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limit = limit
	c.evict()
}

// Get returns the key's value, or the zero value.
func (c *Cache[K, V]) Get(key K) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, _ := c.entries.Get(key)
	return entry.value
}

// Put sets a key, and evicts the entries that were used longest ago to make room.
func (c *Cache[K, V]) Put(key K, value V, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	if size > c.limit {
		return
	}
	c.entries.Add(key, sized[V]{value, size})
	c.used += size
	c.evict()
}

func (c *Cache[K, V]) evict() {
	for c.used > c.limit {
		c.entries.RemoveOldest()
	}
}
