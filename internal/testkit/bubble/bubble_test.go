package bubble

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestTimersThatAreDueFireFromManyGoroutines(t *testing.T) {
	const goroutines, timersEach = 8, 3000
	for name, awaitTimer := range map[string]func(){
		"function": func() {
			fired := make(chan struct{})
			time.AfterFunc(0, func() { close(fired) })
			<-fired
		},
		"channel": func() { <-time.After(0) },
		"channel read late": func() {
			fired := time.After(time.Second)
			time.Sleep(time.Minute)
			<-fired
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Test(t, func(t *testing.T) {
				var fired atomic.Int32
				var all sync.WaitGroup
				for range goroutines {
					all.Go(func() {
						for range timersEach {
							awaitTimer()
							fired.Add(1)
						}
					})
				}
				all.Wait()
				if fired.Load() != goroutines*timersEach {
					t.Errorf("%d timers fired, want %d", fired.Load(), goroutines*timersEach)
				}
			})
		})
	}
}
