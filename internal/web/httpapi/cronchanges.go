package httpapi

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// cronChange is the body of a request that creates a cron or changes one.
type cronChange struct {
	runCreation
	cronTimes
	// given is the whole body, which tells a key that is left out from one that is null.
	given dict
	// id and label are the cron's own id and metadata. The run's metadata is in runCreation.
	id    string
	label dict
}

type cronTimes struct {
	Schedule       string `json:"schedule"`
	Timezone       string `json:"timezone"`
	EndTime        string `json:"end_time" jsonschema:"format=date-time"`
	Enabled        *bool  `json:"enabled"`
	OnRunCompleted string `json:"on_run_completed" jsonschema:"enum=delete,enum=keep"`
}

func (b *cronChange) UnmarshalJSON(text []byte) error {
	b.given = slices.Clone(text)
	err := cmp.Or(decode("", text, &b.runCreation), decode("", text, &b.cronTimes))
	b.label = b.Metadata
	return err
}

func (b *cronChange) chooseID(c *call) { b.id = cmp.Or(c.cronID(), c.newID("cron")) }

// check leaves the run's options until its assistant is known.
func (b *cronChange) check() error {
	_, err := b.endsAt()
	return cmp.Or(err, oneOf("on_run_completed", b.OnRunCompleted, "delete", "keep"))
}

// endsAt takes a time with no zone, as Python writes one, to be in UTC.
func (b *cronChange) endsAt() (*timestamppb.Timestamp, error) {
	if b.EndTime == "" {
		return nil, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if end, err := time.Parse(layout, b.EndTime); err == nil {
			return timestamppb.New(end), nil
		}
	}
	return nil, invalid("end_time must be a time such as 2030-01-31T09:00:00Z, not %.60q", b.EndTime)
}

// authorizeCron takes what the project's handler leaves in the cron's metadata.
func (c *call) authorizeCron(action string, b *cronChange, more fields) error {
	value := fields{
		"cron_id":  b.id,
		"payload":  b.given,
		"schedule": orNull(b.Schedule),
		"end_time": orNull(b.EndTime),
		"metadata": b.label,
	}
	maps.Copy(value, more)
	return c.authorize(operation{"crons", action, value, func(changed dict) error {
		// LangGraph's handlers label a cron in either place, and the two start out equal.
		var inPayload dict
		badLabel := takeKey("metadata", &inPayload)(dict(changed.Get("payload")))
		if string(inPayload) != string(b.label) && !inPayload.Empty() {
			b.label = inPayload
			return badLabel
		}
		return takeKey("metadata", &b.label)(changed)
	}})
}

func createsCron(c *call, b *cronChange) error {
	if err := c.authenticate(); err != nil {
		return err
	}
	return c.authorizeCron("create", b, fields{"thread_id": orNull(c.threadID()), "user_id": c.user.GetIdentity()})
}

func patchesCron(c *call, b *cronChange) error {
	return c.authorizeCron("update", b, fields{"enabled": b.Enabled, "on_run_completed": orNull(b.OnRunCompleted)})
}

// schedule makes the schedule that a body describes, with no run.
func (b *cronChange) schedule() *pb.Schedule {
	end, _ := b.endsAt() // it has been checked
	return &pb.Schedule{
		Id:          b.id,
		Expression:  b.Schedule,
		TimeZone:    b.Timezone,
		EndsAt:      end,
		Paused:      b.Enabled != nil && !*b.Enabled,
		KeepThreads: b.OnRunCompleted == "keep",
		Metadata:    b.label,
	}
}

// addRun gives a schedule its run, which the project is asked about as if it started now. Its config and context stay
// as they were given, since each tick lays them over its assistant's.
func (c *call) addRun(s *pb.Schedule, b *cronChange) error {
	b.IfNotExists = ""
	b.OnCompletion = ""
	if err := b.runCreation.check(); err != nil {
		return err
	}
	run, err := c.prepare(&b.runCreation, everyMode)
	if err != nil {
		return err
	}
	if c.threadID() != "" {
		_, err = c.findThread(c.threadID())
	}
	run.IdempotencyKey = ""
	run.Config = encode(b.Config)
	run.Context = b.Context
	if len(run.GetInput()) == 0 && run.GetCommand() == nil && c.threadID() == "" {
		run.Input = []byte("{}")
	}
	s.Run = run
	s.AssistantId = c.plan.assistant.GetId()
	return err
}

// shownPayload leaves out what may be secret.
func shownPayload(payload dict) dict {
	return payload.Keep(func(key string) bool { return key != "config" && key != "context" && key != "webhook" })
}

func (c *call) createCron(b *cronChange) (cron, error) {
	s := b.schedule()
	s.Note = shownPayload(b.given)
	if err := c.addRun(s, b); err != nil {
		return cron{}, err
	}
	request := &pb.CreateScheduleRequest{Namespace: c.namespace, Schedule: s, IdempotencyKey: c.keyFor("cron")}
	created, err := c.Coordinator.CreateSchedule(c.ctx, request)
	return cronOf(created.GetSchedule()), err
}

// cronFields gives the fields of a schedule that each key of a change stands for.
var cronFields = map[string][]string{
	"schedule":         {"expression"},
	"timezone":         {"time_zone"},
	"end_time":         {"ends_at"},
	"enabled":          {"paused"},
	"on_run_completed": {"keep_threads"},
	"metadata":         {"metadata", "run.metadata", "run.new_thread"},

	"input":            {"run.input"},
	"config":           {"run.config"},
	"context":          {"run.context"},
	"webhook":          {"run.webhook"},
	"interrupt_before": {"run.interrupt_before"},
	"interrupt_after":  {"run.interrupt_after"},
	"stream_subgraphs": {
		"run.stream_subgraphs",
	},
	"stream_mode":        {"run.stream_modes"},
	"durability":         {"run.brief_history"},
	"timeout_seconds":    {"run.timeout"},
	"question_timeout":   {"run.question_timeout"},
	"priority":           {"run.priority"},
	"multitask_strategy": {"run.if_busy"},
}

// changedFields takes null for a key that is left out, except that it clears the end time.
func (b *cronChange) changedFields() (paths []string) {
	for _, member := range jsontext.Members(b.given) {
		if present(member.Value) || member.Key == "end_time" {
			paths = append(paths, cronFields[member.Key]...)
		}
	}
	return paths
}

func (c *call) patchCron(b *cronChange) (cron, error) {
	paths := b.changedFields()
	if len(paths) == 0 {
		return cron{}, &refusal{http.StatusBadRequest, "the request changes nothing"}
	}
	old, err := c.findCron()
	if err != nil {
		return cron{}, err
	}
	if old.GetAssistantId() == "" {
		paths = slices.DeleteFunc(
			paths,
			func(path string) bool { return path == "run.metadata" || path == "run.new_thread" },
		)
	}
	s := b.schedule()
	s.Note = agentserver.Merged(old.GetNote(), shownPayload(b.given))
	if slices.ContainsFunc(paths, isOfRun) {
		if old.GetAssistantId() == "" {
			return cron{}, invalid(
				"the cron was not made over HTTP, so only its times and its metadata can be changed here",
			)
		}
		b.AssistantID = old.GetAssistantId()
		b.Metadata = agentserver.Merged(old.GetRun().GetMetadata(), b.Metadata)
		if err := c.about(old.GetRun().GetThreadId(), "").addRun(s, b); err != nil {
			return cron{}, err
		}
	}
	if old.GetAssistantId() != "" {
		paths = append(paths, "note")
	}
	updated, err := c.Coordinator.UpdateSchedule(c.ctx, &pb.UpdateScheduleRequest{
		Namespace: c.namespace,
		Schedule:  s,
		Fields:    &fieldmaskpb.FieldMask{Paths: paths},
		Filter:    c.visibleCrons.Text(),
	})
	return cronOf(updated.GetSchedule()), err
}

func isOfRun(path string) bool { return strings.HasPrefix(path, "run.") }
