package httpapi

import (
	"cmp"
	"iter"
	"time"

	"github.com/stepmesh/stepmesh/internal/base/paging"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// A cron is a schedule. One that was made here has an assistant, and keeps in its note the part of its request that may
// be shown. cronchanges.go creates and changes them.

type cron struct {
	CronID         string     `json:"cron_id"`
	AssistantID    string     `json:"assistant_id"`
	ThreadID       *string    `json:"thread_id" jsonschema:"nullable"`
	UserID         *string    `json:"user_id" jsonschema:"nullable"`
	Schedule       string     `json:"schedule"`
	Timezone       *string    `json:"timezone" jsonschema:"nullable"`
	EndTime        *time.Time `json:"end_time" jsonschema:"nullable"`
	NextRunDate    *time.Time `json:"next_run_date" jsonschema:"nullable"`
	Enabled        bool       `json:"enabled"`
	OnRunCompleted *string    `json:"on_run_completed" jsonschema:"nullable"`
	Payload        dict       `json:"payload"`
	Metadata       dict       `json:"metadata"`
	CreatedAt      time.Time  `json:"created_at"`
	UpdatedAt      time.Time  `json:"updated_at"`
}

func assistantOfCron(s *pb.Schedule) string {
	return cmp.Or(s.GetAssistantId(), agentserver.DefaultID(s.GetRun().GetGraph()))
}

func cronOf(s *pb.Schedule) cron {
	shown := cron{
		CronID:      s.GetId(),
		AssistantID: assistantOfCron(s),
		ThreadID:    orNull(s.GetRun().GetThreadId()),
		UserID:      orNull(s.GetRun().GetUser().GetIdentity()),
		Schedule:    s.GetExpression(),
		Timezone:    orNull(s.GetTimeZone()),
		EndTime:     timeOrNull(s.GetEndsAt()),
		NextRunDate: timeOrNull(s.GetNextTickAt()),
		Enabled:     !s.GetPaused(),
		Metadata:    s.GetMetadata(),
		CreatedAt:   s.GetCreatedAt().AsTime(),
		UpdatedAt:   s.GetUpdatedAt().AsTime(),
	}
	if s.GetAssistantId() != "" {
		shown.Payload = agentserver.Merged(s.GetNote(), encode(fields{"assistant_id": s.GetAssistantId()}))
	}
	if shown.ThreadID == nil {
		shown.OnRunCompleted = new("delete")
		if s.GetKeepThreads() {
			shown.OnRunCompleted = new("keep")
		}
	}
	return shown
}

func (c *call) cronID() string { return c.r.PathValue("cron_id") }

func (c *call) cronOperation(action string) operation {
	return operation{resource: "crons", action: action, value: fields{"cron_id": c.cronID()}}
}

func (c *call) findCron() (*pb.Schedule, error) {
	found, err := c.Coordinator.GetSchedule(c.ctx, &pb.GetScheduleRequest{Namespace: c.namespace, Id: c.cronID()})
	if err == nil && !c.visibleCrons.Matches(found.GetSchedule().GetMetadata()) {
		return nil, fault.NoSchedule(c.cronID())
	}
	return found.GetSchedule(), err
}

func readsCron(c *call, _ *none) error { return c.authorize(c.cronOperation("read")) }

func (c *call) getCron(*none) (cron, error) {
	found, err := c.findCron()
	return cronOf(found), err
}

func deletesCron(c *call, _ *none) error { return c.authorize(c.cronOperation("delete")) }

func (c *call) deleteCron(*none) (none, error) {
	if _, err := c.findCron(); err != nil {
		return none{}, err
	}
	request := &pb.DeleteScheduleRequest{Namespace: c.namespace, Id: c.cronID(), Filter: c.visibleCrons.Text()}
	_, err := c.Coordinator.DeleteSchedule(c.ctx, request)
	return none{}, err
}

func (c *call) schedules() iter.Seq2[*pb.Schedule, error] {
	return paging.All(func(token string) ([]*pb.Schedule, string, error) {
		request := &pb.ListSchedulesRequest{Namespace: c.namespace, Limit: maxLimit, PageToken: token}
		page, err := c.Coordinator.ListSchedules(c.ctx, request)
		return page.GetSchedules(), page.GetNextPageToken(), err
	})
}

// deleteCronsOf deletes all of them, whoever's they are, since none could run again.
func (c *call) deleteCronsOf(a *pb.Assistant) error {
	for s, err := range where(c.schedules(), func(s *pb.Schedule) bool { return s.GetAssistantId() == a.GetId() }) {
		if err == nil {
			_, err = c.Coordinator.DeleteSchedule(
				c.ctx,
				&pb.DeleteScheduleRequest{Namespace: c.namespace, Id: s.GetId()},
			)
			c.hold.Bind()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type cronFilter struct {
	AssistantID string  `json:"assistant_id"`
	ThreadID    string  `json:"thread_id"`
	Enabled     *bool   `json:"enabled"`
	Metadata    pattern `json:"metadata"`
}

type cronSearch struct {
	cronFilter
	pageRequest
	sortRequest
	Select []string `json:"select"`
}

func (c *call) authorizeCronSearch(f *cronFilter, page pageRequest) error {
	value := fields{
		"assistant_id": orNull(f.AssistantID),
		"thread_id":    orNull(f.ThreadID),
		"metadata":     f.Metadata.text,
		"limit":        page.Limit,
		"offset":       page.Offset,
	}
	return c.authorize(operation{"crons", "search", value, takeKey("metadata", &f.Metadata)})
}

func searchesCrons(c *call, body *cronSearch) error {
	return c.authorizeCronSearch(&body.cronFilter, body.withDefaults())
}

func countsCrons(c *call, body *cronFilter) error { return c.authorizeCronSearch(body, pageRequest{}) }

func (c *call) matchingCrons(f cronFilter) iter.Seq2[cron, error] {
	return convert(c.schedules(), func(s *pb.Schedule) (cron, bool, error) {
		assistant := assistantOfCron(s)
		ofAssistant := f.AssistantID == "" || f.AssistantID == assistant ||
			agentserver.DefaultID(f.AssistantID) == assistant
		onThread := f.ThreadID == "" || f.ThreadID == s.GetRun().GetThreadId()
		inState := f.Enabled == nil || *f.Enabled != s.GetPaused()
		labelled := f.Metadata.in(s.GetMetadata()) && c.visibleCrons.Matches(s.GetMetadata())
		return cronOf(s), ofAssistant && onThread && inState && labelled, nil
	})
}

// valueOr gives the zero value for null, which thus sorts first.
func valueOr[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

var cronOrders = map[string]func(a, b cron) int{
	"cron_id":       func(a, b cron) int { return cmp.Compare(a.CronID, b.CronID) },
	"assistant_id":  func(a, b cron) int { return cmp.Compare(a.AssistantID, b.AssistantID) },
	"thread_id":     func(a, b cron) int { return cmp.Compare(valueOr(a.ThreadID), valueOr(b.ThreadID)) },
	"next_run_date": func(a, b cron) int { return valueOr(a.NextRunDate).Compare(valueOr(b.NextRunDate)) },
	"end_time":      func(a, b cron) int { return valueOr(a.EndTime).Compare(valueOr(b.EndTime)) },
	"created_at":    func(a, b cron) int { return a.CreatedAt.Compare(b.CreatedAt) },
	"updated_at":    func(a, b cron) int { return a.UpdatedAt.Compare(b.UpdatedAt) },
}

func (c *call) searchCrons(body *cronSearch) (selection[cron], error) {
	page, err := take(c, body.pageRequest, sorted(body.sortRequest, cronOrders, c.matchingCrons(body.cronFilter)))
	return selection[cron]{page, body.Select}, err
}

func (c *call) countCrons(body *cronFilter) (int, error) { return count(c.matchingCrons(*body)) }
