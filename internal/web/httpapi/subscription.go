package httpapi

import (
	"slices"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type subscription struct {
	Channels   []string   `json:"channels" jsonschema:"required"`
	Namespaces [][]string `json:"namespaces"`
	Depth      *uint32    `json:"depth"`
	Since      uint64     `json:"since"`
	// feed, if set, chooses the events in place of the channels and the namespaces. It gets each on a line of its own.
	feed *feed
}

var channels = []string{
	"values",
	"updates",
	"messages",
	"tools",
	"lifecycle",
	"input",
	"checkpoints",
	"tasks",
	"custom",
}

func (s *subscription) check() error {
	if len(s.Channels) == 0 || len(s.Channels)+len(s.Namespaces) > maxLimit {
		return invalid("name at least one channel, and at most %d channels and namespaces", maxLimit)
	}
	for _, channel := range s.Channels {
		if !slices.Contains(channels, channel) && !strings.HasPrefix(channel, "custom:") {
			return invalid("%.60q is no channel; they are %s and custom:NAME", channel, strings.Join(channels, ", "))
		}
	}
	return nil
}

func (s *subscription) wants(seq uint64, channel string, namespace []string) bool {
	if s.feed != nil {
		return s.feed.wants(seq, channel, namespace)
	}
	return seq > s.Since && s.covers(channel, namespace)
}

// restart is for a thread that has been deleted and made again.
func (s *subscription) restart() {
	s.Since = 0
	if s.feed != nil {
		s.feed.restart()
	}
}

// covers takes a prefix's segment without a task id for any task of that node.
func (s *subscription) covers(channel string, namespace []string) bool {
	family, _, _ := strings.Cut(channel, ":")
	if !slices.Contains(s.Channels, channel) && !slices.Contains(s.Channels, family) {
		return false
	}
	return len(s.Namespaces) == 0 || slices.ContainsFunc(s.Namespaces, func(prefix []string) bool {
		below := len(namespace) - len(prefix)
		if below < 0 || (s.Depth != nil && below > int(*s.Depth)) {
			return false
		}
		return slices.EqualFunc(namespace[:len(prefix)], prefix, func(segment, wanted string) bool {
			return segment == wanted || strings.HasPrefix(segment, wanted+":")
		})
	})
}

// seqBefore is the number that a run's events count on from.
func seqBefore(r *pb.Run) uint64 { return r.GetNumber() << runShift }

// runShift leaves room for two million runs in the 53 bits that JavaScript counts exactly.
const runShift = 32

// streamThread follows the thread's runs one after another, until the client goes.
func (c *call) streamThread(s *subscription) (events, error) {
	return events{}, c.subscribe(s, func() (sink, func()) {
		out := c.openEvents()
		return out, out.close
	})
}

// subscribe calls open once it is known that the thread can be read. It returns only with an error.
func (c *call) subscribe(s *subscription, open func() (out sink, closeOut func())) error {
	changed, stop := c.Hooks.WatchRuns(c.namespace, c.threadID())
	defer stop()
	cursor := &runCursor{call: c, next: s.Since >> runShift, restarted: s.restart}
	runs, err := cursor.unread()
	if err != nil {
		return err
	}
	out, closeOut := open()
	defer closeOut()
	replaying := true
	for err == nil {
		for _, r := range runs {
			// A page would show a stopped run's tokens as messages that the thread does not have.
			muted := replaying && r.GetError() != nil && s.Since < seqBefore(r)
			if err := c.narrate(r, s, muted, out); err != nil {
				return err
			}
		}
		replaying = false
		if s.feed != nil {
			if err := s.feed.caughtUp(); err != nil {
				return err
			}
		}
		if len(runs) == 0 {
			select {
			case <-changed:
			case <-c.ctx.Done():
			}
		}
		runs, err = cursor.unread()
	}
	return err
}

// narrate passes over a run whose events have gone.
func (c *call) narrate(r *pb.Run, s *subscription, muted bool, out sink) error {
	// Events are numbered before they are filtered, so every reader needs them all.
	w, err := c.watch(r, &pb.WatchRunRequest{StreamModes: wireModes(everyMode), StreamSubgraphs: true})
	if err == nil {
		defer w.close()
		n := newNarrator(c.readerOf(w.run), s, muted)
		err = out.write(n.begin())
		if err == nil {
			err = w.relay(out, n)
		}
	}
	if fault.Is(err, fault.EventsExpired) || fault.Is(err, fault.NotFound) {
		return nil
	}
	return err
}

// runCursor is a reader's place among a thread's runs.
type runCursor struct {
	*call
	// restarted is called if the thread has been deleted and made again.
	restarted func()
	// next is the number of the first run that has not been read.
	next uint64
	// seen is the thread when its runs were last listed.
	seen *pb.Thread
}

// isDelayed reports whether a run has yet to get its place among its thread's runs.
func isDelayed(r *pb.Run) bool { return r.GetNumber() == 0 }

// unread lists the runs from next on that are in the replay window, oldest first.
func (c *runCursor) unread() (runs []*pb.Run, _ error) {
	t, err := c.findThread(c.threadID())
	if fault.Is(err, fault.NotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if t.GetUpdatedAt().AsTime().Equal(c.seen.GetUpdatedAt().AsTime()) {
		return nil, nil
	}
	if c.seen != nil && !t.GetCreatedAt().AsTime().Equal(c.seen.GetCreatedAt().AsTime()) {
		// It was deleted and made again, so its events count from the start.
		c.next = 0
		c.restarted()
	}
	for r, err := range c.runs(defaultLimit) {
		if err != nil {
			return nil, err
		}
		if isDelayed(r) {
			continue
		}
		expired := r.GetEndedAt() != nil && time.Since(r.GetEndedAt().AsTime()) > c.ReplayWindow
		// A run that was cancelled in the queue may have ended long before those ahead of it.
		if r.GetNumber() < c.next || expired && r.GetCheckpointId() != "" {
			break
		}
		if !expired {
			runs = append(runs, r)
		}
	}
	if len(runs) > 0 && c.visibleThreads != nil {
		c.checked = t
		if err := c.checkAgain(); err != nil {
			return nil, err
		}
	}
	c.seen = t
	if len(runs) > 0 {
		c.next = runs[0].GetNumber() + 1
	}
	slices.Reverse(runs)
	return runs, nil
}
