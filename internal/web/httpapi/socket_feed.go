package httpapi

import (
	"context"
	"fmt"

	"github.com/google/uuid"
)

const (
	maxSubscriptions = 100
	// maxSubscriptionBytes bounds what each subscription keeps for as long as it lasts.
	maxSubscriptionBytes = 64 << 10
)

// feed sends a socket the events that any of its subscriptions covers, once each and in order. Clients depend on
// that, since they take a run's end for the end of all its channels. It is stopped for any change to its fields.
type feed struct {
	socket        *socket
	subscriptions map[string]*subscription
	// newcomer also gets the events that the others have had. Then its command is answered with welcome.
	newcomer *subscription
	welcome  []byte
	// welcomed is closed once that has been done.
	welcomed chan struct{}
	// sent is the number of the last event that has been sent or passed over, and reached that of the one at hand.
	sent, reached uint64
	// stop returns when the feed has stopped.
	stop func()
}

func (f *feed) add(allowed *call, body *command) error {
	if len(f.subscriptions) == maxSubscriptions || len(body.Params) > maxSubscriptionBytes {
		return invalid("a socket may have at most %d subscriptions, of %d bytes each", maxSubscriptions,
			maxSubscriptionBytes)
	}
	wanted := &subscription{}
	if err := decode("params", body.Params, wanted); err != nil {
		return err
	}
	if err := wanted.check(); err != nil {
		return err
	}
	f.stop()
	id := uuid.NewString()
	f.subscriptions[id] = wanted
	f.newcomer = wanted
	f.welcome = encode(body.success(fields{"subscription_id": id}))
	f.welcomed = make(chan struct{})
	stopped := f.start(allowed, min(wanted.Since, f.sent))
	select {
	case <-f.welcomed:
	case <-stopped:
	}
	return nil
}

func (f *feed) drop(allowed *call, body *command) commandReply {
	id := body.Params.Text("subscription_id")
	if f.subscriptions[id] == nil {
		return body.failure("no_such_subscription", fmt.Sprintf("this socket has no subscription %.60q", id))
	}
	f.stop()
	delete(f.subscriptions, id)
	if len(f.subscriptions) > 0 {
		f.start(allowed, f.sent)
	}
	return body.success(fields{})
}

func (f *feed) start(allowed *call, since uint64) (stopped <-chan struct{}) {
	ctx, cancel := context.WithCancel(f.socket.life)
	ended := make(chan struct{})
	f.stop = func() {
		cancel()
		<-ended
	}
	f.reached = 0
	c, done := f.socket.metered(ctx)
	c.visibleThreads = allowed.visibleThreads
	go func() {
		defer close(ended)
		defer done()
		err := c.subscribe(&subscription{Since: since, feed: f}, func() (sink, func()) {
			c.hold.Bind()
			return f, func() {}
		})
		if ctx.Err() == nil {
			f.socket.closeFor(err) // or the client would wait for events that never come
		}
	}()
	return ended
}

// wants is asked about each event in turn.
func (f *feed) wants(seq uint64, channel string, namespace []string) bool {
	f.reached = seq
	for _, s := range f.subscriptions {
		isNew := seq > f.sent || s == f.newcomer
		if isNew && s.wants(seq, channel, namespace) {
			return true
		}
	}
	return false
}

func (f *feed) write(text []byte) error {
	if err := f.socket.write(text); err != nil || f.reached < f.sent {
		return err
	}
	f.sent = f.reached
	return f.caughtUp()
}

// caughtUp says that the newcomer, if there is one, has had all that the others have.
func (f *feed) caughtUp() error {
	if f.newcomer == nil {
		return nil
	}
	f.newcomer = nil
	defer close(f.welcomed)
	return f.socket.write(f.welcome)
}

// restart is for a thread that has been deleted and made again.
func (f *feed) restart() {
	f.sent = 0
	f.reached = 0
	for _, s := range f.subscriptions {
		s.Since = 0
	}
}
