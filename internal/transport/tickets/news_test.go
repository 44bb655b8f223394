package tickets

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

func TestNewsReachesTheListenersOfItsTopicOnAnotherCoordinator(t *testing.T) {
	server := testenv.NATS(t)
	speaker := publisherAt(t, server.URL)
	hearer := publisherAt(t, server.URL)
	var news News
	wanted, stop := news.Listen("default.one")
	defer stop()
	other, stopOther := news.Listen("default.two")
	defer stopOther()

	// Each tick asks whether some are silent, unless news may have been missed and so all are woken.
	settled := make(chan struct{})
	settle := sync.OnceFunc(func() { close(settled) })
	ctx, cancel := context.WithCancel(t.Context())
	var hearing sync.WaitGroup
	defer hearing.Wait()
	defer cancel()
	hearing.Go(func() {
		hearer.Hear(ctx, &news, func() bool {
			settle()
			return false
		})
	})
	<-settled
	<-wanted
	<-other

	speaker.Announce(&News{}, "default.one")
	select {
	case <-wanted:
	case <-time.After(wakeAllEvery / 2):
		t.Fatal("the news did not come")
	}
	select {
	case <-other:
		t.Error("a listener was woken with no news")
	case <-time.After(3 * newsTick):
	}
}
