package httpapi

import (
	"cmp"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/internal/base/paging"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// threadPosition is a frame's id in a thread's stream.
type threadPosition struct {
	// checkpoint is the id of one up to which the reader has had all edits.
	checkpoint string
	// run is the number of the first run whose end the reader has not had.
	run uint64
	// within is its place in that run. It is nil if the reader wants only what is new there.
	within *position
}

func (p threadPosition) prefix() string {
	return fmt.Sprintf("%s-%d-", cmp.Or(p.checkpoint, "0"), p.run)
}

// String is for a position between two runs.
func (p threadPosition) String() string { return p.prefix() + "start" }

func parseThreadPosition(id string) (threadPosition, error) {
	if id == "-" || id == "-1" {
		return threadPosition{within: &beforeAll}, nil
	}
	bad := invalid("Last-Event-ID must be the id of one of the thread's events, or - for all of them")
	checkpoint, rest, _ := strings.Cut(id, "-")
	number, within, _ := strings.Cut(rest, "-")
	_, badCheckpoint := strconv.ParseUint(checkpoint, 16, 64)
	run, badRun := strconv.ParseUint(number, 10, 64)
	parsed := threadPosition{checkpoint, run, &beforeAll}
	var badPlace error
	if within != "start" {
		parsed.within, badPlace = parsePosition(within)
	}
	if cmp.Or(badCheckpoint, badRun, badPlace) != nil || parsed.within == nil {
		return parsed, bad
	}
	return parsed, nil
}

// threadStream follows a thread's runs and state edits, in the frames of a run's own stream.
type threadStream struct {
	*call
	modes []string
	at    threadPosition
	out   *response
	// searched is the id of the newest checkpoint that has been looked at for being an edit's.
	searched string
}

func (c *call) threadModes() ([]string, error) {
	given, err := c.queryList("stream_modes")
	if len(given) == 0 {
		return []string{"run_modes"}, err
	}
	modes := strings.Split(strings.Join(given, ","), ",")
	for _, mode := range modes {
		err = cmp.Or(err, oneOf("stream_modes", cmp.Or(mode, " "), "run_modes", "lifecycle", "state_update"))
	}
	return modes, err
}

// joinThread goes on until the client goes. The thread need not exist yet.
func (c *call) joinThread(*none) (_ events, err error) {
	changed, stop := c.Hooks.WatchRuns(c.namespace, c.threadID())
	defer stop()
	s := &threadStream{call: c}
	s.modes, err = c.threadModes()
	if err != nil {
		return events{}, err
	}
	if id := c.r.Header.Get("Last-Event-ID"); id != "" {
		s.at, err = parseThreadPosition(id)
	} else {
		s.at, err = c.endOfThread()
	}
	if err != nil {
		return events{}, err
	}
	cursor := &runCursor{call: c, next: s.at.run, restarted: func() { s.at = threadPosition{within: &beforeAll} }}
	runs, edits, err := s.unread(cursor)
	if err != nil {
		return events{}, err
	}
	c.w.Header().Set("Location", "/threads/"+url.PathEscape(c.threadID())+"/stream?"+
		url.Values{"stream_modes": s.modes}.Encode())
	s.out = c.openEvents()
	defer s.out.close()
	for err == nil {
		if err := s.send(runs, edits); err != nil {
			return events{}, err
		}
		if len(runs)+len(edits) == 0 {
			select {
			case <-changed:
			case <-c.ctx.Done():
			}
		}
		runs, edits, err = s.unread(cursor)
	}
	return events{}, err
}

// endOfThread is the position of a reader that wants only what is new.
func (c *call) endOfThread() (threadPosition, error) {
	at := threadPosition{within: &beforeAll}
	t, err := c.findThread(c.threadID())
	if fault.Is(err, fault.NotFound) {
		return at, nil
	}
	if err != nil {
		return at, err
	}
	for newest, err := range c.checkpoints(1) {
		if err != nil {
			return at, err
		}
		at.checkpoint = newest.GetCheckpoint().GetId()
		break
	}
	isBusy := t.GetStatus() == pb.ThreadStatus_THREAD_STATUS_BUSY
	for r, err := range c.runs(defaultLimit) {
		if err == nil && isDelayed(r) {
			continue
		}
		if err != nil || !isBusy {
			at.run = r.GetNumber() + 1
			return at, err
		}
		if r.GetId() == t.GetRunId() {
			at.run = r.GetNumber()
			at.within = nil
			break
		}
	}
	return at, nil
}

// checkpoints lists the thread's, newest first and without their values.
func (c *call) checkpoints(batch uint32) iter.Seq2[*pb.State, error] {
	return paging.All(func(token string) ([]*pb.State, string, error) {
		page, err := c.Coordinator.ListHistory(c.ctx, &pb.ListHistoryRequest{
			Namespace:     c.namespace,
			ThreadId:      c.threadID(),
			Limit:         batch,
			PageToken:     token,
			WithoutValues: true,
		})
		return page.GetStates(), page.GetNextPageToken(), err
	})
}

// editPage is how many checkpoints are read at a time, to find those of edits.
const editPage = 50

// savedEdit is a checkpoint that a state edit has saved.
type savedEdit struct {
	id      string
	savedAt time.Time
}

// unread lists what the reader has not had, oldest first.
func (s *threadStream) unread(cursor *runCursor) (runs []*pb.Run, edits []savedEdit, err error) {
	runs, err = cursor.unread()
	if err != nil || cursor.seen == nil || !slices.Contains(s.modes, "state_update") {
		return runs, nil, err
	}
	edits, err = s.unreadEdits()
	if err != nil || len(edits) == 0 {
		return runs, nil, err
	}
	// A whole run may have come and gone between the first listing and an edit.
	later, err := cursor.unread()
	return append(runs, later...), edits, err
}

func (s *threadStream) unreadEdits() ([]savedEdit, error) {
	var edits []savedEdit
	known := max(s.at.checkpoint, s.searched)
	for saved, err := range s.checkpoints(editPage) {
		if fault.Is(err, fault.NotFound) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		one := savedEdit{saved.GetCheckpoint().GetId(), saved.GetCreatedAt().AsTime()}
		if one.id <= known || time.Since(one.savedAt) > s.ReplayWindow {
			break
		}
		s.searched = max(s.searched, one.id)
		if saved.GetRunId() == "" {
			edits = append(edits, one)
		}
	}
	slices.Reverse(edits)
	return edits, nil
}

func (s *threadStream) send(runs []*pb.Run, edits []savedEdit) (err error) {
	for err == nil && len(runs)+len(edits) > 0 {
		if len(runs) == 0 || len(edits) > 0 && edits[0].savedAt.Before(runs[0].GetCreatedAt().AsTime()) {
			err = s.sendEdit(edits[0].id)
			edits = edits[1:]
		} else {
			err = s.sendRun(runs[0])
			runs = runs[1:]
		}
		s.hold.Release()
		if fault.Is(err, fault.NotFound) { // it has been deleted
			err = nil
		}
	}
	return err
}

func (s *threadStream) sendEdit(id string) error {
	edited, err := s.readState(&pb.CheckpointRef{Id: id}, false)
	if err == nil && s.visibleThreads != nil {
		err = s.requireThread()
	}
	if err != nil {
		return err
	}
	s.at.checkpoint = id
	data := encode(fields{"state": edited, "thread_id": s.threadID()})
	return s.out.write(appendFrame(nil, "state_update", data, s.at.String()))
}

func (s *threadStream) sendRun(r *pb.Run) error {
	after := &beforeAll
	if r.GetNumber() == s.at.run {
		after = s.at.within
	}
	s.at.run = r.GetNumber()
	style := runStyle{prefix: s.at.prefix()}
	s.at.run++
	s.at.within = &beforeAll
	style.nextID = s.at.String()
	var modes []string
	switch {
	case slices.Contains(s.modes, "run_modes") && len(agentserver.NoteOf(r).Modes) > 0:
		modes = agentserver.NoteOf(r).Modes
	case slices.Contains(s.modes, "run_modes"):
		modes = []string{"values"}
		style.endsWithValues = true
	case !slices.Contains(s.modes, "lifecycle"):
		return nil
	}
	frames, err := s.openRun(r, modes, after, style)
	if fault.Is(err, fault.EventsExpired) { // its end is still kept
		frames, err = s.openRun(r, modes, nil, style)
	}
	if err != nil {
		return err
	}
	defer frames.close()
	return frames.sendTo(s.out)
}
