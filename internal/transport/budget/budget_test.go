package budget_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stepmesh/stepmesh/internal/testkit/bubble"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

const (
	mebibyte = 1 << 20
	limit    = 120 * mebibyte
)

func need(t *testing.T, b *budget.Budget, namespace string, bytes int) (*budget.Hold, error) {
	hold := b.Open(namespace)
	return hold, budget.Need(budget.With(t.Context(), hold), bytes)
}

// fill takes holds of one size until one is refused.
func fill(t *testing.T, b *budget.Budget, namespace string, bytes int) (holds []*budget.Hold) {
	for {
		hold, err := need(t, b, namespace, bytes)
		if fault.Is(err, fault.Overloaded) {
			return holds
		}
		holds = append(holds, hold)
	}
}

func TestACallWaitsBrieflyAndIsThenRefused(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		b := budget.New(limit)
		began := time.Now()
		holds := fill(t, b, "a", 30*mebibyte)
		if len(holds) != 2 || time.Since(began) != budget.Patience || b.Usage().Refusals != 1 {
			t.Fatalf("%d holds after %v, with %+v", len(holds), time.Since(began), b.Usage())
		}
		time.AfterFunc(budget.Patience/2, holds[0].Close)
		if _, err := need(t, b, "a", 30*mebibyte); err != nil {
			t.Errorf("a call was refused although room came: %v", err)
		}
	})
}

func TestLargeCallsLeaveRoomForSmallOnesAndForOtherNamespaces(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		b := budget.New(limit)
		fill(t, b, "a", 2*mebibyte)
		if len(fill(t, b, "a", mebibyte/8)) == 0 {
			t.Error("large calls have left no room for a small one")
		}
		for _, next := range []string{"b", "c"} {
			if !b.HasRoom(next) || len(fill(t, b, next, mebibyte/8)) == 0 {
				t.Errorf("there is no room for namespace %s", next)
			}
		}
		if used := b.Usage().Used; used > limit {
			t.Errorf("%d bytes are held", used)
		}
	})
}

func TestANamespaceThatIsPastTheLimitLeavesTheOthersTheirRoom(t *testing.T) {
	b := budget.New(limit)
	b.Add("a", 2*limit)
	if b.HasRoom("a") || !b.HasRoom("b") {
		t.Errorf("a has room: %v; b has room: %v", b.HasRoom("a"), b.HasRoom("b"))
	}
}

func TestACallLargerThanTheBudgetIsServedAlone(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		if _, err := need(t, budget.New(limit), "a", 10*limit); err != nil {
			t.Error(err)
		}
	})
}

func TestDataThatHasArrivedIsRefusedAtOnce(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		b := budget.New(limit)
		b.Add("a", limit)
		began := time.Now()
		err := budget.Arrived(budget.With(t.Context(), b.Open("a")), 2*mebibyte, 3)
		if !fault.Is(err, fault.Overloaded) || time.Since(began) != 0 {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestCallsThatCannotBeRefusedOverdrawOneAtATime(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		b := budget.New(limit)
		b.Add("a", limit)
		served := make(chan *budget.Hold, 2)
		for range cap(served) {
			hold := b.Open("a")
			hold.Bind()
			go func() {
				if err := budget.Need(budget.With(t.Context(), hold), 10*mebibyte); err != nil {
					t.Error(err)
				}
				served <- hold
			}()
		}
		time.Sleep(time.Minute)
		if len(served) != 1 {
			t.Fatalf("%d calls are past the limit", len(served))
		}
		(<-served).Close()
		synctest.Wait()
		if len(served) != 1 {
			t.Error("the second call did not follow the first")
		}
	})
}

func TestCallsThatNeedMoreAsTheyGoDoNotWaitForEachOther(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		b := budget.New(limit)
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				hold := b.Open("a")
				defer hold.Close()
				for _, bytes := range []int{8 * mebibyte, 16 * mebibyte, 24 * mebibyte} {
					if err := budget.Need(budget.With(t.Context(), hold), bytes); err != nil {
						t.Error(err)
					}
					time.Sleep(time.Millisecond)
				}
			})
		}
		callers.Wait()
	})
}

func TestWhatIsPinnedOutlastsARelease(t *testing.T) {
	b := budget.New(limit)
	hold, _ := need(t, b, "a", 6*mebibyte)
	hold.Pin(mebibyte)
	hold.Release()
	if used := b.Usage().Used; used != mebibyte {
		t.Errorf("%d bytes are held after a release", used)
	}
	hold.Close()
	if used := b.Usage().Used; used != 0 {
		t.Errorf("%d bytes are held after the end", used)
	}
}

func TestRandomCallsStayWithinTheLimitAndGiveAllBack(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		b := budget.New(limit)
		var callers sync.WaitGroup
		for seed := range uint64(200) {
			random := rand.New(rand.NewPCG(seed, 1))
			pause := func() time.Duration { return time.Duration(random.IntN(3000)) * time.Millisecond }
			callers.Go(func() {
				time.Sleep(pause())
				hold := b.Open(string(rune('a' + random.IntN(3))))
				defer hold.Close()
				ctx, cancel := context.WithTimeout(budget.With(t.Context(), hold), 2*pause())
				defer cancel()
				for range 3 {
					_ = budget.Need(ctx, 1<<random.IntN(27))
					if used := b.Usage().Used; used > limit {
						t.Errorf("%d bytes are held", used)
					}
					time.Sleep(pause())
				}
			})
		}
		callers.Wait()
		if usage := b.Usage(); usage.Used != 0 || usage.Refusals == 0 {
			t.Errorf("at the end: %+v", usage)
		}
	})
}
