package tickets

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// trialBytes is the room that a trial stream asks for.
	trialBytes = 1 << 20
	// retryTrialIn is the pause after a trial that told nothing.
	retryTrialIn = 10 * time.Second
)

// storageTrial finds out whether a cluster has a memory store. A single server without one refuses a stream in memory.
// A cluster accepts it and then drops its messages, unless the stream asks for room, as a trial stream does.
type storageTrial struct {
	mu sync.Mutex
	// onlyFiles is the answer, if isKnown. It holds for the connection that reconnects tells.
	isKnown, onlyFiles bool
	reconnects         uint64
	triedAt            time.Time
}

// hasOnlyFiles reports whether NATS is a cluster that is known to have room in files, and none in memory.
func (p *Publisher) hasOnlyFiles(ctx context.Context) bool {
	if p.conn.ConnectedClusterName() == "" {
		return false
	}
	t := &p.trial
	t.mu.Lock()
	defer t.mu.Unlock()
	reconnects := p.conn.Stats().Reconnects
	if reconnects == t.reconnects && (t.isKnown || time.Since(t.triedAt) < retryTrialIn) {
		return t.onlyFiles
	}
	err := p.tryStorage(ctx, jetstream.MemoryStorage)
	t.onlyFiles = false
	if isRefusal(err) {
		err = p.tryStorage(ctx, jetstream.FileStorage)
		t.onlyFiles = err == nil
	}
	t.isKnown = err == nil
	t.reconnects = reconnects
	t.triedAt = time.Now()
	return t.onlyFiles
}

func (p *Publisher) tryStorage(ctx context.Context, storage jetstream.StorageType) error {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	name := "stepmesh_trial_" + storage.String()
	_, err := p.js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Storage: storage, MaxBytes: trialBytes})
	if err == nil {
		_ = p.js.DeleteStream(ctx, name) // if it stays, the next trial deletes it
	}
	return err
}
