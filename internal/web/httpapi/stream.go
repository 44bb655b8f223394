package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// watch reads a run's events.
type watch struct {
	c      *call
	stream grpc.ServerStreamingClient[pb.WatchRunResponse]
	run    *pb.Run
	// early holds what was read to learn whether the events are still kept.
	early []*pb.Event
	close context.CancelFunc
}

// watch returns once it is known that the events can be read.
func (c *call) watch(r *pb.Run, request *pb.WatchRunRequest) (*watch, error) {
	request.Namespace = c.namespace
	request.ThreadId = r.GetThreadId()
	request.RunId = r.GetId()
	ctx, cancel := context.WithCancel(c.ctx)
	w := &watch{c: c, close: cancel}
	var err error
	w.stream, err = c.Coordinator.WatchRun(ctx, request)
	if err == nil {
		w.early, err = w.next()
	}
	if err == nil {
		w.run = w.early[0].GetRun()
		w.early = nil
	}
	if err == nil && w.run.GetEndedAt() != nil {
		w.early, err = w.next()
	}
	if err != nil {
		cancel()
	}
	return w, err
}

func (w *watch) next() ([]*pb.Event, error) {
	if early := w.early; early != nil {
		w.early = nil
		return early, nil
	}
	response, err := w.stream.Recv()
	return response.GetEvents(), err
}

// renderer appends to text what a stream makes of a recorded event.
type renderer interface {
	learnGraph() error
	render(text []byte, event *pb.Event) []byte
}

// sink takes a stream's text, in whole frames.
type sink interface{ write(text []byte) error }

// relay sends what the renderer makes of each recorded event, up to the run's end.
func (w *watch) relay(out sink, r renderer) error {
	for ended := false; !ended; {
		events, err := w.next()
		if err != nil {
			return err
		}
		var text []byte
		for _, event := range events {
			if event.GetId() == 0 {
				continue
			}
			if err := r.learnGraph(); err != nil {
				return err
			}
			text = r.render(text, event)
			ended = event.GetKind() == pb.EventKind_EVENT_KIND_END
			if len(text) > pieceBytes {
				unsent := out.write(text)
				err = cmp.Or(err, unsent)
				text = text[:0]
			}
		}
		unsent := out.write(text)
		if err := cmp.Or(err, unsent); err != nil {
			return err
		}
	}
	return nil
}

// position is a frame's id: its event's, and its own among the frames that the event can give.
type position struct{ event, frame int64 }

// beforeAll is the position of a reader that wants every event.
var beforeAll = position{event: -1}

func (p position) String() string { return fmt.Sprintf("%d-%d", p.event, p.frame) }

func (p position) follows(other position) bool {
	if p.event != other.event {
		return p.event > other.event
	}
	return p.frame > other.frame
}

// parsePosition gives nil for a reader that wants only new events.
func parsePosition(id string) (*position, error) {
	if id == "" {
		return nil, nil
	}
	if id == "-1" || id == "-" {
		return &beforeAll, nil
	}
	event, frame, _ := strings.Cut(id, "-")
	eventNumber, badEvent := strconv.ParseUint(event, 10, 63)
	frameNumber, badFrame := strconv.ParseUint(cmp.Or(frame, strconv.Itoa(math.MaxInt32)), 10, 63)
	if badEvent != nil || badFrame != nil {
		return nil, invalid("Last-Event-ID must be the id of one of the run's events, or -1 for all of them")
	}
	return &position{int64(eventNumber), int64(frameNumber)}, nil
}

func (c *call) streamRun(body *runCreation) (events, error) {
	if len(body.StreamMode) == 0 {
		body.StreamMode = names{"values"}
	}
	started, err := c.start(body)
	if err != nil {
		return events{}, err
	}
	return events{}, c.follow(started, nil, &beforeAll, body.OnDisconnect == "cancel")
}

func (c *call) joinStream(*none) (events, error) {
	modes, badModes := c.queryList("stream_mode")
	after, badID := parsePosition(c.r.Header.Get("Last-Event-ID"))
	if err := cmp.Or(badModes, checkModes(modes), badID); err != nil {
		return events{}, err
	}
	found, cancelIfGone, err := c.rejoin()
	if err != nil {
		return events{}, err
	}
	return events{}, c.follow(found, slices.Compact(slices.Sorted(slices.Values(modes))), after, cancelIfGone)
}

// follow streams a run in the given modes, or else in those that it was started with.
func (c *call) follow(r *pb.Run, modes []string, after *position, cancelIfGone bool) (err error) {
	defer c.cancelIfGone(r, cancelIfGone, &err)
	kept := agentserver.NoteOf(r)
	rejoin := "/stream"
	if len(modes) > 0 {
		rejoin += "?" + url.Values{"stream_mode": modes}.Encode()
	} else if len(kept.Modes) > 0 {
		modes = kept.Modes
	} else {
		modes = everyMode
	}
	frames, err := c.openRun(r, modes, after, runStyle{})
	if err != nil {
		return err
	}
	defer frames.close()
	c.locate(r, rejoin)
	out := c.openEvents()
	defer out.close()
	return frames.sendTo(out)
}

// runFrames is a run's stream from which nothing has been sent yet.
type runFrames struct {
	*watch
	request *pb.WatchRunRequest
	framer  *framer
	// after is nil for a reader that wants only new events.
	after *position
}

// openRun returns once it is known that the run's events can be read. The caller must close the result.
func (c *call) openRun(r *pb.Run, modes []string, after *position, style runStyle) (*runFrames, error) {
	kept := agentserver.NoteOf(r)
	request := &pb.WatchRunRequest{
		StreamModes:     wireModes(modes),
		StreamSubgraphs: kept.Subgraphs,
		OnlyNew:         after == nil,
	}
	if len(modes) == 0 { // none would mean all
		request.StreamModes = []pb.StreamMode{modeTasks}
		request.WithoutState = true
	}
	// A message so far is made from all its chunks, also those that the reader has had. Those may be voided, too.
	needsAll := slices.Contains(modes, "messages") || slices.Contains(modes, "messages-tuple") || style.endsWithValues
	if after != nil && !needsAll {
		request.AfterId = uint64(max(after.event-1, 0))
	}
	w, err := c.watch(r, request)
	if fault.Is(err, fault.EventsExpired) && after == &beforeAll { // all that is kept is the end
		request.OnlyNew = true
		w, err = c.watch(r, request)
	}
	if err != nil {
		return nil, err
	}
	f := &framer{reader: c.readerOf(w.run), modes: modes, late: after == nil, drafts: map[string]*partial{}}
	f.style = style
	f.streamed = map[string][]string{}
	if after != nil {
		f.after = *after
	}
	f.hasEvents = slices.Contains(kept.Modes, "events")
	if after == nil && w.run.GetEndedAt() != nil {
		f.after.event = math.MaxInt64 // nothing is new
	}
	return &runFrames{w, request, f, after}, nil
}

func (s *runFrames) sendTo(out sink) (err error) {
	w := s.watch
	f := s.framer
	metadata := encode(fields{"run_id": w.run.GetId(), "attempt": 1})
	if s.after == nil {
		err = out.write(appendFrame(nil, "metadata", metadata, ""))
	} else if s.after == &beforeAll {
		err = out.write(appendFrame(nil, "metadata", metadata, f.idAt(position{})))
	}
	if err == nil && s.after == nil && w.run.GetEndedAt() == nil && f.wants("messages") {
		w, f.after, err = w.rewind(s.request)
		if err == nil {
			defer w.close()
		}
	}
	if err != nil {
		return err
	}
	return w.relay(out, f)
}

// beforeFirstFrame is the frame of a reader that has had none of an event's frames.
const beforeFirstFrame = -1

// rewind swaps a watch of new events for one of all, and says where the new ones begin.
func (w *watch) rewind(request *pb.WatchRunRequest) (_ *watch, seen position, _ error) {
	defer w.close()
	events, err := w.next()
	if err != nil {
		return nil, seen, err
	}
	all, err := w.c.watch(w.run, &pb.WatchRunRequest{
		StreamModes:     request.GetStreamModes(),
		StreamSubgraphs: request.GetStreamSubgraphs(),
	})
	return all, position{event: int64(events[0].GetId()), frame: beforeFirstFrame}, err
}
