// Package schedules keeps schedules, and starts their runs. A schedule and its timer change in one guarded commit.
package schedules

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/access/metafilter"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Store is safe for concurrent use.
type Store struct {
	DB   *records.DB
	Mesh Mesh
	// CheckRun refuses a request that no tick could start, and may fill in its graph.
	CheckRun func(ctx context.Context, namespace string, request *pb.RunRequest) error
	Log      *slog.Logger
}

// stored is a schedule as it was read. Its record is nil if there is none.
type stored struct {
	namespace, id string
	read          []*pb.Entry
	record        *recordpb.Schedule
}

func (s *Store) read(ctx context.Context, namespace, id string) (stored, error) {
	found := stored{namespace: namespace, id: id}
	if err := validate.ScheduleID(id); err != nil {
		return found, err
	}
	read, err := s.DB.Get(ctx, records.ScheduleShard(namespace, id), records.ScheduleTable, id)
	found.read = read
	found.record, err = records.First[recordpb.Schedule](read, err)
	return found, err
}

// replacement is the commit that puts next in the place of what was read. A nil next deletes it.
func (old stored) replacement(next *recordpb.Schedule) *pb.Commit {
	var encoded []byte
	if next != nil {
		encoded = records.Encode(next)
	}
	job := records.ScheduleJob(old.namespace, old.id)
	return &pb.Commit{
		Guard:     records.Guard(records.ScheduleTable, old.id, old.read, encoded),
		Mutations: records.MoveTimer(job, old.record.GetTimerAt(), next.GetTimerAt()),
		// A schedule must be able to stop, and to move on, while the store is full.
		Urgent: old.record != nil,
	}
}

func (s *Store) replace(ctx context.Context, old stored, next *recordpb.Schedule) error {
	return s.DB.Commit(ctx, records.ScheduleShard(old.namespace, old.id), old.replacement(next))
}

// plan sets a schedule's next tick, which is the first after a time.
func plan(record *recordpb.Schedule, after time.Time) error {
	info := record.GetInfo()
	times, err := newCalendar(info.GetExpression(), info.GetTimeZone())
	if err != nil {
		return err
	}
	next := times.next(after)
	hasEnded := next.IsZero() || info.GetEndsAt() != nil && next.After(info.GetEndsAt().AsTime())
	info.NextTickAt = nil
	if !info.GetPaused() && !hasEnded {
		info.NextTickAt = timestamppb.New(next)
	}
	record.TimerAt = records.Nanos(info.GetNextTickAt())
	return nil
}

// Create stores a schedule, unless its id is taken.
func (s *Store) Create(ctx context.Context, namespace string, request *pb.CreateScheduleRequest) (*pb.Schedule, error) {
	info := request.GetSchedule()
	if err := validate.Schedule(info); err != nil {
		return nil, err
	}
	now := s.DB.Now()
	info.Id = cmp.Or(info.GetId(), uuid.NewString())
	info.CreatedAt = timestamppb.New(now)
	info.UpdatedAt = info.GetCreatedAt()
	info.LastTick = nil
	key := cmp.Or(request.GetIdempotencyKey(), uuid.NewString())
	record := &recordpb.Schedule{Info: info, CreatedBy: xxhash.Sum64String(key)}
	if err := plan(record, now); err != nil {
		return nil, err
	}
	if err := s.CheckRun(ctx, namespace, info.GetRun()); err != nil {
		return nil, err
	}
	s.DB.NoteNamespace(namespace)
	for {
		old, err := s.read(ctx, namespace, info.GetId())
		switch {
		case err != nil:
			return nil, err
		case old.record != nil && old.record.GetCreatedBy() == record.GetCreatedBy():
			return shown(old.record), nil
		case old.record != nil:
			return nil, fault.New(fault.AlreadyExists, "there is a schedule %.300q already", info.GetId())
		}
		err = s.replace(ctx, old, record)
		if !errors.Is(err, records.ErrRefused) {
			return shown(record), err
		}
	}
}

// Update replaces some of a schedule's fields.
func (s *Store) Update(ctx context.Context, namespace string, request *pb.UpdateScheduleRequest) (*pb.Schedule, error) {
	id := request.GetSchedule().GetId()
	filter, err := metafilter.Parse(request.GetFilter())
	if err != nil {
		return nil, err
	}
	for {
		old, err := s.read(ctx, namespace, id)
		if err != nil {
			return nil, err
		}
		if old.record == nil || !filter.Matches(old.record.GetInfo().GetMetadata()) {
			return nil, fault.NoSchedule(id)
		}
		next, err := s.updated(ctx, old, request)
		if err != nil {
			return nil, err
		}
		err = s.replace(ctx, old, next)
		if !errors.Is(err, records.ErrRefused) {
			return shown(next), err
		}
	}
}

// timing lists the fields that a schedule's ticks go by, and settable the others that a caller may change.
var (
	timing   = []string{"expression", "time_zone", "ends_at", "paused"}
	settable = []string{"run", "keep_threads", "metadata", "assistant_id", "note"}
)

func (s *Store) updated(
	ctx context.Context,
	old stored,
	request *pb.UpdateScheduleRequest,
) (*recordpb.Schedule, error) {
	next := proto.CloneOf(old.record)
	info := next.GetInfo()
	given := proto.CloneOf(request.GetSchedule())
	if err := validate.Metadata(&given.Metadata); err != nil {
		return nil, err
	}
	metadata, err := validate.MergeMetadata(info.GetMetadata(), given.GetMetadata())
	if err != nil {
		return nil, err
	}
	given.Metadata = metadata
	var changesTiming, changesRun bool
	for _, path := range request.GetFields().GetPaths() {
		if err := copyField(info, given, path); err != nil {
			return nil, err
		}
		changesTiming = changesTiming || slices.Contains(timing, path)
		changesRun = changesRun || strings.HasPrefix(path, "run")
		isGiven := func(name string) bool { return path == "run" || path == "run."+name }
		next.Withheld = slices.DeleteFunc(next.GetWithheld(), isGiven)
	}
	if len(next.GetWithheld()) > 0 && !info.GetPaused() {
		return nil, fault.New(fault.InvalidArgument, "an export has left out the %s of the schedule's run; give that "+
			"again, or import a backup", strings.Join(next.GetWithheld(), " and "))
	}
	err = validate.Schedule(info)
	if err == nil && changesRun {
		err = s.CheckRun(ctx, old.namespace, info.GetRun())
	}
	if err != nil {
		return nil, err
	}
	now := s.DB.Now()
	info.UpdatedAt = timestamppb.New(now)
	// A tick that is due stays so, if the new times have it too.
	if due := info.GetNextTickAt(); due != nil && due.AsTime().Before(now) && sameTimes(info, old.record.GetInfo()) {
		now = due.AsTime().Add(-time.Second)
	}
	if changesTiming {
		err = plan(next, now)
	}
	return next, err
}

func sameTimes(a, b *pb.Schedule) bool {
	return a.GetExpression() == b.GetExpression() && a.GetTimeZone() == b.GetTimeZone()
}

// copyField takes a path such as "paused" or "run.input".
func copyField(to, from *pb.Schedule, path string) error {
	target := to.ProtoReflect()
	source := from.ProtoReflect()
	name, isOfRun := strings.CutPrefix(path, "run.")
	if isOfRun {
		target = to.GetRun().ProtoReflect()
		source = from.GetRun().ProtoReflect()
	}
	field := target.Descriptor().Fields().ByName(protoreflect.Name(name))
	isSettable := isOfRun || slices.Contains(timing, name) || slices.Contains(settable, name)
	switch {
	case field == nil || !isSettable || !target.IsValid():
		return fault.New(fault.InvalidArgument, "a schedule has no field %.80q that can be changed", path)
	case source.Has(field):
		target.Set(field, source.Get(field))
	default:
		target.Clear(field)
	}
	return nil
}

// Get returns a schedule.
func (s *Store) Get(ctx context.Context, namespace, id string) (*pb.Schedule, error) {
	found, err := s.read(ctx, namespace, id)
	if found.record == nil {
		return nil, cmp.Or[error](err, fault.NoSchedule(id))
	}
	return shown(found.record), nil
}

// List returns a page of schedules, sorted by id.
func (s *Store) List(
	ctx context.Context, namespace string, request *pb.ListSchedulesRequest,
) (*pb.ListSchedulesResponse, error) {
	query := records.Query{
		Shard: records.NamespaceShard(namespace),
		Table: records.ScheduleTable,
		Span:  records.WholeTable(),
		Limit: records.PageSize(request.GetLimit()),
	}
	if last := request.GetPageToken(); last != "" {
		query.Start = records.Key(last).End
	}
	entries, more, err := s.DB.Merged(ctx, query)
	all, err := records.All[recordpb.Schedule](entries, err)
	response := &pb.ListSchedulesResponse{}
	for _, record := range all {
		response.Schedules = append(response.Schedules, shown(record))
		if more {
			response.NextPageToken = record.GetInfo().GetId()
		}
	}
	return response, err
}

// Delete deletes a schedule, if it exists.
func (s *Store) Delete(ctx context.Context, namespace string, request *pb.DeleteScheduleRequest) error {
	filter, err := metafilter.Parse(request.GetFilter())
	if err != nil {
		return err
	}
	for {
		old, err := s.read(ctx, namespace, request.GetId())
		if old.record == nil {
			return err
		}
		if !filter.Matches(old.record.GetInfo().GetMetadata()) {
			return fault.NoSchedule(request.GetId())
		}
		err = s.replace(ctx, old, nil)
		if !errors.Is(err, records.ErrRefused) {
			return err
		}
	}
}

// shown is a schedule without what may be secret.
func shown(record *recordpb.Schedule) *pb.Schedule {
	info := proto.CloneOf(record.GetInfo())
	run := info.GetRun()
	user := run.GetUser()
	withhold(run)
	if user != nil {
		run.User = &pb.User{Identity: user.GetIdentity()}
	}
	return info
}
