// Package crew runs functions on goroutines that it uses again. Growing a new goroutine's stack
// costs more than all the rest of a small task.
package crew

import (
	"context"
	"slices"
	"sync"
	"time"
)

// linger is the least time that a goroutine waits for another function.
const linger = 200 * time.Millisecond

// Crew is like a sync.WaitGroup with its Go method.
type Crew struct {
	ctx     context.Context
	running sync.WaitGroup

	mu sync.Mutex
	// idle is a stack, since the goroutine that ran last is likeliest to be in the processor's cache.
	idle []chan func()
	// unused counts those at the bottom that have not run since the last trim.
	unused int
	// trimmer is nil unless a trim is due.
	trimmer *time.Timer
}

// New returns a crew whose idle goroutines end with ctx, if not before.
func New(ctx context.Context) *Crew {
	c := &Crew{ctx: ctx}
	context.AfterFunc(ctx, c.trim)
	return c
}

// Go starts f at once.
func (c *Crew) Go(f func()) {
	c.running.Add(1)
	c.mu.Lock()
	last := len(c.idle) - 1
	if last < 0 {
		c.mu.Unlock()
		go c.serve(f)
		return
	}
	next := c.idle[last]
	c.idle, c.unused = c.idle[:last], min(c.unused, last)
	c.mu.Unlock()
	next <- f
}

// Wait returns when every function has.
func (c *Crew) Wait() { c.running.Wait() }

func (c *Crew) serve(f func()) {
	for next := make(chan func(), 1); f != nil; f = <-next {
		c.run(f)
		c.rest(next)
	}
}

func (c *Crew) run(f func()) {
	defer c.running.Done()
	f()
}

func (c *Crew) rest(next chan func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		close(next)
		return
	}
	if c.idle = append(c.idle, next); c.trimmer == nil {
		c.unused, c.trimmer = len(c.idle), time.AfterFunc(linger, c.trim)
	}
}

func (c *Crew) trim() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		c.unused = len(c.idle)
	}
	for _, next := range c.idle[:c.unused] {
		close(next)
	}
	c.idle = slices.Delete(c.idle, 0, c.unused)
	if c.unused = len(c.idle); c.unused > 0 {
		c.trimmer.Reset(linger)
	} else {
		c.trimmer = nil
	}
}
