// Package goroutines runs functions on goroutines that it uses again. Growing a new goroutine's stack
// costs more than all the rest of a small task.
package goroutines

import (
	"context"
	"slices"
	"sync"
	"time"
)

// linger is the least time that a goroutine waits for another function.
const linger = 200 * time.Millisecond

// Group is like a sync.WaitGroup with its Go method.
type Group struct {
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

// New returns a group whose idle goroutines end with ctx, if not before.
func New(ctx context.Context) *Group {
	g := &Group{ctx: ctx}
	context.AfterFunc(ctx, g.trim)
	return g
}

// Go starts f at once.
func (g *Group) Go(f func()) {
	g.running.Add(1)
	g.mu.Lock()
	last := len(g.idle) - 1
	if last < 0 {
		g.mu.Unlock()
		go g.serve(f)
		return
	}
	next := g.idle[last]
	g.idle = g.idle[:last]
	g.unused = min(g.unused, last)
	g.mu.Unlock()
	next <- f
}

// Wait returns when every function has.
func (g *Group) Wait() { g.running.Wait() }

func (g *Group) serve(f func()) {
	for next := make(chan func(), 1); f != nil; f = <-next {
		g.run(f)
		g.rest(next)
	}
}

func (g *Group) run(f func()) {
	defer g.running.Done()
	f()
}

func (g *Group) rest(next chan func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		close(next)
		return
	}
	g.idle = append(g.idle, next)
	if g.trimmer == nil {
		g.unused = len(g.idle)
		g.trimmer = time.AfterFunc(linger, g.trim)
	}
}

func (g *Group) trim() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		g.unused = len(g.idle)
	}
	for _, next := range g.idle[:g.unused] {
		close(next)
	}
	g.idle = slices.Delete(g.idle, 0, g.unused)
	g.unused = len(g.idle)
	if g.unused > 0 {
		g.trimmer.Reset(linger)
	} else {
		g.trimmer = nil
	}
}
