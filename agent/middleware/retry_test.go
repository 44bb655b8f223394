package middleware

import (
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/agent"
)

func waitAfter(policy Retry, attempts int, failure error) (wait time.Duration) {
	waits := policy.waits()
	waits.failure = failure
	for range attempts {
		wait = waits.NextBackOff()
	}
	return wait
}

func TestWaitsDoubleUpToTheCapAndHeedTheProvider(t *testing.T) {
	for attempt, want := range map[int]time.Duration{
		1:    time.Second,
		2:    2 * time.Second,
		7:    time.Minute,
		5000: time.Minute,
	} {
		if got := waitAfter(Retry{NoJitter: true}, attempt, nil); got != want {
			t.Errorf("attempt %d waits %s, want %s", attempt, got, want)
		}
		if got := waitAfter(Retry{}, attempt, nil); got < want*3/4 || got > want*5/4 {
			t.Errorf("attempt %d waits %s with jitter, want about %s", attempt, got, want)
		}
	}
	if got := waitAfter(Retry{}, 1, &agent.RateLimitError{RetryAfter: 90 * time.Second}); got != 90*time.Second {
		t.Errorf("it waits %s after a rate limit of 90 s", got)
	}
}
