// Package crew runs functions on goroutines that it uses again. Growing a new goroutine's stack
// costs more than all the rest of a small task.
package crew

import (
	"context"
	"sync"
	"time"
)

// linger is how long a goroutine waits for another function.
const linger = 200 * time.Millisecond

// Crew is like a sync.WaitGroup with its Go method.
type Crew struct {
	ctx     context.Context
	idle    chan func()
	running sync.WaitGroup
}

// New returns a crew whose idle goroutines end with ctx, if not before.
func New(ctx context.Context) *Crew { return &Crew{ctx: ctx, idle: make(chan func())} }

// Go starts f at once.
func (c *Crew) Go(f func()) {
	c.running.Add(1)
	select {
	case c.idle <- f:
	default:
		go c.serve(f)
	}
}

// Wait returns when every function has.
func (c *Crew) Wait() { c.running.Wait() }

func (c *Crew) serve(f func()) {
	patience := time.NewTimer(linger)
	defer patience.Stop()
	for {
		c.run(f)
		patience.Reset(linger)
		select {
		case f = <-c.idle:
		case <-patience.C:
			return
		case <-c.ctx.Done():
			return
		}
	}
}

func (c *Crew) run(f func()) {
	defer c.running.Done()
	f()
}
