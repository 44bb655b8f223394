package rpc_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/stepmesh/stepmesh/internal/testkit/bubble"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

var errAway = errors.New("away")

func TestRetryOutlastsALongOutage(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		backAt := time.Now().Add(24 * time.Hour)
		err := rpc.Retry(t.Context(), backoff.NewConstantBackOff(time.Minute), func() error {
			if time.Now().Before(backAt) {
				return errAway
			}
			return nil
		})
		if err != nil {
			t.Errorf("it gave up with %v", err)
		}
	})
}

func TestRetryGivesTheLastErrorAsItWas(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for _, failure := range []error{backoff.Permanent(errAway), errAway} {
			err := rpc.Retry(ctx, rpc.ReconnectWaits(), func() error { return failure })
			if !errors.Is(err, errAway) || err.Error() != errAway.Error() {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestReconnectWaitsDoubleUpToALimit(t *testing.T) {
	waits := rpc.ReconnectWaits()
	var got []int64
	for range 7 {
		got = append(got, waits.NextBackOff().Milliseconds())
	}
	if want := []int64{10, 20, 40, 80, 160, 250, 250}; !slices.Equal(got, want) {
		t.Errorf("got %v ms, want %v", got, want)
	}
}
