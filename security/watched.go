package security

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// rereadAfter is how old a file's contents may be when they are used.
const rereadAfter = time.Second

// watched is something that is read from files. While they are broken, as they may be in
// mid-rotation, it keeps their last good contents.
type watched[T any] struct {
	read  func() (T, error)
	log   *slog.Logger
	value atomic.Pointer[T]

	// reading is held by the caller that looks at the files. The others do not wait for it.
	reading sync.Mutex
	readAt  time.Time
	broken  bool
}

func watch[T any](log *slog.Logger, read func() (T, error)) (*watched[T], error) {
	w := &watched[T]{read: read, log: log, readAt: time.Now()}
	value, err := read()
	w.value.Store(&value)
	return w, err
}

func (w *watched[T]) get() T {
	locked := w.reading.TryLock()
	if !locked {
		return *w.value.Load()
	}
	defer w.reading.Unlock()
	if time.Since(w.readAt) >= rereadAfter {
		value, err := w.read()
		if err == nil {
			w.value.Store(&value)
		} else if !w.broken {
			w.log.Error("a file can no longer be used; its last good contents stay in force", "error", err)
		}
		w.readAt = time.Now()
		w.broken = err != nil
	}
	return *w.value.Load()
}
