package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

//nolint:lll // a struct tag cannot be broken
type schedulesCommand struct {
	List   schedulesListCommand   `cmd:"" default:"withargs" help:"List the schedules. This is the default."`
	Create schedulesCreateCommand `cmd:"" help:"Start a run at each tick, as in: schedules create report --cron '30 9 * * MON-FRI' --time-zone Europe/Paris"`
	Get    schedulesGetCommand    `cmd:"" help:"Show a schedule, with its next tick and its last."`
	Update schedulesUpdateCommand `cmd:"" help:"Change what the flags name, and keep the rest."`
	Pause  schedulesPauseCommand  `cmd:"" help:"Stop a schedule's ticks."`
	Resume schedulesResumeCommand `cmd:"" help:"Have a paused schedule go on. It makes up for no tick."`
	Delete schedulesDeleteCommand `cmd:"" help:"Delete a schedule. The runs that it has started go on."`
}

type schedulesListCommand struct{ limitFlag }

func (c *schedulesListCommand) Run(ctx context.Context, s *session) error {
	list := listing[*pb.Schedule]{
		noun:   "schedules",
		header: []string{"SCHEDULE", "CRON", "ZONE", "GRAPH", "NEXT", "NOTE"},
		row:    scheduleRow,
	}
	return list.print(s, s.mesh.Schedules(ctx), c.Limit)
}

func scheduleRow(schedule *pb.Schedule) []string {
	return []string{
		schedule.GetId(), schedule.GetExpression(), cmp.Or(schedule.GetTimeZone(), "UTC"), schedule.GetRun().GetGraph(),
		nextTick(schedule), brief(schedule.GetLastTick().GetError().GetMessage()),
	}
}

func nextTick(schedule *pb.Schedule) string {
	if schedule.GetPaused() {
		return "paused"
	}
	return cmp.Or(when(schedule.GetNextTickAt()), "ended")
}

func (s *session) printSchedule(schedule *pb.Schedule) {
	if s.JSON {
		s.out.json(schedule)
		return
	}
	run := schedule.GetRun()
	tick := schedule.GetLastTick()
	thread := "a temporary one for each tick"
	if schedule.GetKeepThreads() {
		thread = "a new one for each tick"
	}
	var lastRun, priority string
	if tick.GetRunId() != "" {
		lastRun = fmt.Sprintf("%s on thread %s", tick.GetRunId(), tick.GetThreadId())
	}
	if run.GetPriority() != 0 {
		priority = fmt.Sprint(run.GetPriority())
	}
	s.details([][]string{
		{"schedule", schedule.GetId()}, {"cron", schedule.GetExpression()},
		{"time zone", cmp.Or(schedule.GetTimeZone(), "UTC")}, {"graph", run.GetGraph()},
		{"thread", cmp.Or(run.GetThreadId(), thread)}, {"input", brief(string(run.GetInput()))},
		{"if busy", nameOf(run.GetIfBusy())}, {"delay", durationOrBlank(run.GetDelay())},
		{"timeout", durationOrBlank(run.GetTimeout())},
		{"question timeout", durationOrBlank(run.GetQuestionTimeout().GetAfter())},
		{"default answer", brief(string(run.GetQuestionTimeout().GetDefaultAnswer()))}, {"priority", priority},
		{"user", run.GetUser().GetIdentity()}, {"metadata", objectOrBlank(schedule.GetMetadata())},
		{"next tick", nextTick(schedule)}, {"ends", when(schedule.GetEndsAt())}, {"last tick", when(tick.GetAt())},
		{"last error", tick.GetError().GetMessage()}, {"last run", lastRun},
	})
}

//nolint:lll // a struct tag cannot be broken
type scheduleFlags struct {
	TimeZone       string    `placeholder:"ZONE" help:"An IANA name such as Europe/Paris. Default UTC."`
	EndsAt         time.Time `placeholder:"TIME" help:"There is no tick after this time, such as 2030-01-31T18:00:00Z."`
	Thread         string    `placeholder:"ID" help:"The thread that each tick runs on. Default a temporary one for each."`
	KeepThreads    bool      `help:"Keep the new thread that each tick has."`
	IfBusy         *string   `enum:"reject,enqueue,interrupt,rollback" placeholder:"STRATEGY" help:"If the last tick's run is still going: reject, enqueue, interrupt or rollback."`
	Context        string    `placeholder:"JSON" help:"What nodes read with graph.RunContext."`
	Metadata       string    `placeholder:"JSON" help:"Keys to keep with the schedule. A null deletes its key."`
	RecursionLimit uint32    `placeholder:"N" help:"The most supersteps. Default the graph's own."`
	TokenBudget    uint64    `placeholder:"N" help:"Fail a run if it must go on after its models have used this many tokens."`
	MaxConcurrency uint32    `placeholder:"N" help:"The most tasks at once, over all workers."`
	waitingFlags
}

func (f *scheduleFlags) schedule(s *session, input string) (client.Schedule, error) {
	schedule := client.Schedule{
		TimeZone:    f.TimeZone,
		EndsAt:      f.EndsAt,
		KeepThreads: f.KeepThreads,
		Run: client.Request{
			Thread:         f.Thread,
			RecursionLimit: f.RecursionLimit,
			TokenBudget:    f.TokenBudget,

			MaxConcurrency: f.MaxConcurrency,
		},
	}
	if f.IfBusy != nil {
		schedule.Run.IfBusy = named[client.Strategy](*f.IfBusy)
	}
	text, err := s.readJSON("the input", input)
	if err != nil {
		return schedule, err
	}
	schedule.Run.Input = optional(text)
	text, err = s.readJSON("--context", f.Context)
	if err != nil {
		return schedule, err
	}
	schedule.Run.Context = optional(text)
	schedule.Metadata, err = s.readObject("--metadata", f.Metadata)
	if err != nil {
		return schedule, err
	}
	err = f.addTo(&schedule.Run, s)
	return schedule, err
}

//nolint:lll // a struct tag cannot be broken
type schedulesCreateCommand struct {
	Graph  string `arg:"" help:"The graph's name."`
	Input  string `arg:"" optional:"" help:"JSON, @FILE or -. Default {}."`
	Cron   string `required:"" placeholder:"EXPRESSION" help:"Minute, hour, day of the month, month and day of the week, or a word such as @daily."`
	ID     string `placeholder:"ID" help:"The schedule's id: any text. Default a new id."`
	Paused bool   `help:"Have no ticks until it is resumed."`
	scheduleFlags
}

func (c *schedulesCreateCommand) Run(ctx context.Context, s *session) error {
	schedule, err := c.schedule(s, c.Input)
	if err != nil {
		return err
	}
	if !c.EndsAt.IsZero() && c.EndsAt.Before(time.Now()) {
		return usagef("--ends-at has passed, so the schedule would never tick")
	}
	if c.Input == "" {
		schedule.Run.Input = json.RawMessage("{}")
	}
	schedule.ID = c.ID
	schedule.Cron = c.Cron
	schedule.Paused = c.Paused
	schedule.Run.Graph = c.Graph
	created, err := s.mesh.CreateSchedule(ctx, schedule)
	if err == nil {
		s.printSchedule(created)
	}
	return err
}

type scheduleArg struct {
	Schedule string `arg:"" help:"The schedule's id."`
}

func (a scheduleArg) update(ctx context.Context, s *session, schedule client.Schedule, fields ...string) error {
	schedule.ID = a.Schedule
	updated, err := s.mesh.UpdateSchedule(ctx, schedule, fields...)
	if err == nil {
		s.printSchedule(updated)
	}
	return err
}

type schedulesGetCommand struct{ scheduleArg }

func (c *schedulesGetCommand) Run(ctx context.Context, s *session) error {
	schedule, err := s.mesh.Schedule(ctx, c.Schedule)
	if err == nil {
		s.printSchedule(schedule)
	}
	return err
}

// scheduleFields has the field that each flag of `schedules update` sets.
var scheduleFields = map[string]string{
	"cron": "expression", "time-zone": "time_zone", "ends-at": "ends_at", "keep-threads": "keep_threads",
	"metadata": "metadata", "graph": "run.graph", "input": "run.input", "thread": "run.thread_id",
	"if-busy": "run.if_busy", "context": "run.context", "recursion-limit": "run.recursion_limit",
	"max-concurrency": "run.max_concurrency", "delay": "run.delay", "timeout": "run.timeout",
	"question-timeout": "run.question_timeout", "webhook": "run.webhook", "priority": "run.priority",
	"token-budget": "run.token_budget",
}

//nolint:lll // a struct tag cannot be broken
type schedulesUpdateCommand struct {
	scheduleArg
	Cron  string   `placeholder:"EXPRESSION" help:"When it ticks."`
	Graph string   `placeholder:"NAME" help:"The graph to run."`
	Input string   `placeholder:"JSON" help:"Each run's input."`
	Clear []string `enum:"time-zone,ends-at,keep-threads,input,thread,if-busy,context,recursion-limit,token-budget,max-concurrency,delay,timeout,question-timeout,webhook,priority" placeholder:"FLAG" help:"Go back to the defaults of these flags, as in --clear ends-at,webhook."`
	scheduleFlags
}

func (c *schedulesUpdateCommand) Run(ctx context.Context, s *session, parsed *kong.Context) error {
	schedule, err := c.schedule(s, c.Input)
	if err != nil {
		return err
	}
	var fields []string
	for _, flag := range parsed.Selected().Flags {
		cleared := slices.Contains(c.Clear, flag.Name)
		if cleared && flag.Set {
			return usagef("--%s and --clear %[1]s exclude each other", flag.Name)
		}
		if field := scheduleFields[flag.Name]; field != "" && (flag.Set || cleared) {
			fields = append(fields, field)
		}
	}
	if len(fields) == 0 {
		return usagef("say what to change; see `%s`", helpFor(parsed.Selected()))
	}
	schedule.Cron = c.Cron
	schedule.Run.Graph = c.Graph
	return c.update(ctx, s, schedule, fields...)
}

type schedulesPauseCommand struct{ scheduleArg }

func (c *schedulesPauseCommand) Run(ctx context.Context, s *session) error {
	return c.update(ctx, s, client.Schedule{Paused: true}, "paused")
}

type schedulesResumeCommand struct{ scheduleArg }

func (c *schedulesResumeCommand) Run(ctx context.Context, s *session) error {
	return c.update(ctx, s, client.Schedule{Paused: false}, "paused")
}

type schedulesDeleteCommand struct{ scheduleArg }

func (c *schedulesDeleteCommand) Run(ctx context.Context, s *session) error {
	// The API deletes a mistyped schedule without a word.
	if _, err := s.mesh.Schedule(ctx, c.Schedule); err != nil {
		return err
	}
	if err := s.mesh.DeleteSchedule(ctx, c.Schedule); err != nil {
		return err
	}
	s.confirm(map[string]any{"deleted": c.Schedule}, "Deleted schedule %s.", c.Schedule)
	return nil
}
