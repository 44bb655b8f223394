package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/base/paging"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Schedule starts a run at each tick of a cron expression.
type Schedule struct {
	// ID is any text. Empty means a new id.
	ID string
	// Cron is an expression such as "30 9 * * MON-FRI".
	Cron string
	// TimeZone is an IANA name such as "Europe/Paris". Empty means UTC.
	TimeZone string
	// EndsAt is the time after which there is no tick, unless it is zero.
	EndsAt time.Time
	Paused bool
	// Run is what each tick starts. Its IfBusy says what a tick does while the last one's run is going.
	Run Request
	// KeepThreads keeps the new thread that each tick has, if Run names none.
	KeepThreads bool
	Metadata    map[string]any
}

func (s Schedule) encode() (*pb.Schedule, error) {
	run, err := s.Run.encode()
	if err != nil {
		return nil, err
	}
	run.IdempotencyKey = ""
	var e encoder
	encoded := &pb.Schedule{
		Id:          s.ID,
		Expression:  s.Cron,
		TimeZone:    s.TimeZone,
		Paused:      s.Paused,
		Run:         run,
		KeepThreads: s.KeepThreads,
		Metadata:    e.metadata(s.Metadata),
	}
	if !s.EndsAt.IsZero() {
		encoded.EndsAt = timestamppb.New(s.EndsAt)
	}
	return encoded, e.err
}

// CreateSchedule stores a schedule, unless its id is taken.
func (c *Client) CreateSchedule(ctx context.Context, schedule Schedule) (*pb.Schedule, error) {
	schedule.ID = cmp.Or(schedule.ID, uuid.NewString())
	encoded, err := schedule.encode()
	if err != nil {
		return nil, err
	}
	request := &pb.CreateScheduleRequest{Namespace: c.config.Namespace, Schedule: encoded, IdempotencyKey: rand.Text()}
	response, err := call(ctx, c, c.api.CreateSchedule, request)
	return response.GetSchedule(), err
}

// UpdateSchedule gives the schedule with an id the named fields of this one. They have the names that
// schedule.proto gives them, such as "expression", "paused" or "run.input".
func (c *Client) UpdateSchedule(ctx context.Context, schedule Schedule, fields ...string) (*pb.Schedule, error) {
	encoded, err := schedule.encode()
	if err != nil {
		return nil, err
	}
	response, err := call(ctx, c, c.api.UpdateSchedule, &pb.UpdateScheduleRequest{
		Namespace: c.config.Namespace,
		Schedule:  encoded,
		Fields:    &fieldmaskpb.FieldMask{Paths: fields},
	})
	return response.GetSchedule(), err
}

// Schedule returns a schedule, with its next tick and its last.
func (c *Client) Schedule(ctx context.Context, id string) (*pb.Schedule, error) {
	response, err := call(ctx, c, c.api.GetSchedule, &pb.GetScheduleRequest{Namespace: c.config.Namespace, Id: id})
	return response.GetSchedule(), err
}

// Schedules yields all of them, sorted by id.
func (c *Client) Schedules(ctx context.Context) iter.Seq2[*pb.Schedule, error] {
	return paging.All(func(token string) ([]*pb.Schedule, string, error) {
		request := &pb.ListSchedulesRequest{Namespace: c.config.Namespace, Limit: listPage, PageToken: token}
		response, err := call(ctx, c, c.api.ListSchedules, request)
		return response.GetSchedules(), response.GetNextPageToken(), err
	})
}

// listPage is how many schedules or deliveries one call asks for.
const listPage = 200

// DeleteSchedule deletes a schedule, if it exists. The runs that it has started go on.
func (c *Client) DeleteSchedule(ctx context.Context, id string) error {
	_, err := call(ctx, c, c.api.DeleteSchedule, &pb.DeleteScheduleRequest{Namespace: c.config.Namespace, Id: id})
	return err
}
