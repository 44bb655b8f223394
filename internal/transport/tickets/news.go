package tickets

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	// newsPrefix is in no namespace's stream, since no namespace is named `_`.
	newsPrefix = "stepmesh._."
	// While news may not get through, every listener is woken at each newsTick. Otherwise that is done only once in
	// wakeAllEvery, for news that NATS has lost without a sign.
	newsTick     = 500 * time.Millisecond
	wakeAllEvery = time.Minute
)

// News tells the listeners on every coordinator that a topic has changed, so that they need not poll the store. A
// listener may be woken for nothing. The zero value is ready, and is safe for concurrent use.
type News struct {
	mu        sync.Mutex
	listeners map[string]map[chan struct{}]bool
}

// Listen returns a channel that yields after each change. A topic must be fit to be part of a NATS subject.
func (n *News) Listen(topic string) (changed <-chan struct{}, stop func()) {
	own := make(chan struct{}, 1)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners == nil {
		n.listeners = map[string]map[chan struct{}]bool{}
	}
	if n.listeners[topic] == nil {
		n.listeners[topic] = map[chan struct{}]bool{}
	}
	n.listeners[topic][own] = true
	return own, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.listeners[topic], own)
		if len(n.listeners[topic]) == 0 {
			delete(n.listeners, topic)
		}
	}
}

func (n *News) wake(topic string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	nudge(n.listeners[topic])
}

func (n *News) wakeAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, listeners := range n.listeners {
		nudge(listeners)
	}
}

func nudge(listeners map[chan struct{}]bool) {
	for listener := range listeners {
		select {
		case listener <- struct{}{}:
		default:
		}
	}
}

func (n *News) hasListeners() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.listeners) > 0
}

// Announce says that a topic has changed. It never blocks.
func (p *Publisher) Announce(news *News, topic string) {
	news.wake(topic)
	p.Publish(newsPrefix+topic, nil)
}

// Hear passes on what coordinators announce, until ctx ends. someAreSilent reports whether any of them announces
// nothing. A coordinator that has never had a listener is sent nothing.
func (p *Publisher) Hear(ctx context.Context, news *News, someAreSilent func() bool) {
	var subscription *nats.Subscription
	// heardSince counts the reconnections before the last time that the subscription was known to be in force.
	var heardSince *uint64
	wokenAt := time.Now()
	for rpc.Sleep(ctx, newsTick) {
		if !news.hasListeners() {
			continue
		}
		if subscription == nil {
			// After a failure it is tried again at the next tick.
			subscription, _ = p.conn.Subscribe(newsPrefix+">", func(message *nats.Msg) {
				news.wake(strings.TrimPrefix(message.Subject, newsPrefix))
			})
		}
		reconnects := p.conn.Stats().Reconnects
		missedNone := heardSince != nil && *heardSince == reconnects && p.Connected()
		if !missedNone && subscription != nil {
			if err := p.conn.FlushTimeout(newsTick); err == nil {
				heardSince = &reconnects
			}
		}
		if !missedNone || someAreSilent() || time.Since(wokenAt) > wakeAllEvery {
			news.wakeAll()
			wokenAt = time.Now()
		}
	}
}
