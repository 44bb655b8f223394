package cli

import (
	"context"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

//nolint:lll // a struct tag cannot be broken
type threadsCommand struct {
	List   threadsListCommand   `cmd:"" default:"withargs" aliases:"search" help:"List the threads that match, newest first. This is the default."`
	Count  threadsCountCommand  `cmd:"" help:"Count the threads that match."`
	Get    threadsGetCommand    `cmd:"" help:"Show a thread."`
	Set    threadsSetCommand    `cmd:"" help:"Set a thread's metadata and retention, creating it if need be."`
	Copy   threadsCopyCommand   `cmd:"" help:"Copy a thread with its whole history."`
	Delete threadsDeleteCommand `cmd:"" help:"Cancel a thread's runs and delete all that it stored."`
}

//nolint:lll // a struct tag cannot be broken
type threadFilterFlags struct {
	Status   *string `enum:"idle,busy,paused,failed" placeholder:"STATUS" help:"Only threads that are idle, busy, paused or failed."`
	Graph    string  `placeholder:"NAME" help:"Only threads whose latest run is of this graph."`
	Version  string  `placeholder:"HASH" help:"Only threads on this graph version."`
	Metadata string  `placeholder:"JSON" help:"Only threads whose metadata has these keys and values."`
}

func (f threadFilterFlags) filter(s *session) (filter client.ThreadFilter, err error) {
	filter.Graph = f.Graph
	filter.Version = f.Version
	if f.Status != nil {
		filter.Status = named[pb.ThreadStatus](*f.Status)
	}
	filter.Metadata, err = s.readObject("--metadata", f.Metadata)
	return filter, err
}

var threadListing = listing[*pb.Thread]{
	noun:   "such threads",
	header: []string{"THREAD", "STATUS", "GRAPH", "UPDATED", "METADATA"},
	row:    threadRow,
}

func threadRow(t *pb.Thread) []string {
	return []string{
		t.GetId(),
		nameOf(t.GetStatus()),
		t.GetGraph(),
		when(t.GetUpdatedAt()),
		brief(objectOrBlank(t.GetMetadata())),
	}
}

//nolint:lll // a struct tag cannot be broken
type threadsListCommand struct {
	threadFilterFlags
	Sort        string `enum:"created,updated" default:"created" placeholder:"TIME" help:"List them by when they were created or updated. Default ${default}."`
	OldestFirst bool   `help:"Start with the oldest."`
	limitFlag
}

func (c *threadsListCommand) Run(ctx context.Context, s *session) error {
	filter, err := c.filter(s)
	if err != nil {
		return err
	}
	order := client.ThreadOrder{ByUpdate: c.Sort == "updated", OldestFirst: c.OldestFirst}
	return threadListing.print(s, s.mesh.SortedThreads(ctx, filter, order), c.Limit)
}

type threadsCountCommand struct {
	threadFilterFlags
}

func (c *threadsCountCommand) Run(ctx context.Context, s *session) error {
	filter, err := c.filter(s)
	if err != nil {
		return err
	}
	count, err := s.mesh.CountThreads(ctx, filter)
	if err != nil {
		return err
	}
	if s.JSON {
		s.out.json(map[string]int{"count": count})
	} else {
		s.out.line("%d", count)
	}
	return nil
}

type threadsGetCommand struct {
	Thread string `arg:"" help:"The thread's id."`
}

func (c *threadsGetCommand) Run(ctx context.Context, s *session) error {
	thread, err := s.mesh.Thread(ctx, c.Thread)
	if err != nil {
		return err
	}
	s.printThread(thread)
	return nil
}

func (s *session) printThread(t *pb.Thread) {
	if s.JSON {
		s.out.json(t)
		return
	}
	var keep, ttl string
	if r := t.GetRetention(); r != nil && r.KeepCheckpoints != nil {
		keep = "all checkpoints"
		if r.GetKeepCheckpoints() > 0 {
			keep = strconv.FormatUint(uint64(r.GetKeepCheckpoints()), 10) + " checkpoints"
		}
	}
	if d := t.GetRetention().GetTtl(); d != nil {
		ttl = "never"
		if d.AsDuration() > 0 {
			ttl = d.AsDuration().String() + " after its last change"
		}
	}
	trims := ""
	if d := t.GetRetention().GetTrimAfter().AsDuration(); d > 0 {
		trims = d.String() + " after its last change"
	}
	rows := [][]string{
		{"thread", t.GetId()}, {"status", nameOf(t.GetStatus())}, {"graph", t.GetGraph()}, {"version", t.GetVersion()},
		{"run", t.GetRunId()}, {"metadata", objectOrBlank(t.GetMetadata())}, {"keeps", keep}, {"expires", ttl},
		{"trims", trims}, {"created", when(t.GetCreatedAt())}, {"updated", when(t.GetUpdatedAt())},
		{"deadline", when(t.GetDeadline())},
	}
	s.details(slices.Concat(rows, waitingRows(t), usageRows(t.GetUsage())))
}

//nolint:lll // a struct tag cannot be broken
type threadsSetCommand struct {
	Thread           string         `arg:"" help:"The thread's id."`
	Metadata         string         `placeholder:"JSON" help:"Keys to set. A null deletes its key."`
	KeepCheckpoints  *uint32        `placeholder:"N" help:"Keep this many checkpoints, or 0 for all."`
	TTL              *time.Duration `placeholder:"TIME" help:"Delete the thread when it has not changed for this long, or 0 for never."`
	DefaultRetention bool           `help:"Go back to the coordinator's retention, apart from the flags given here."`
}

func (c *threadsSetCommand) Run(ctx context.Context, s *session) error {
	metadata, err := s.readObject("--metadata", c.Metadata)
	if err != nil {
		return err
	}
	retention, err := c.retention(ctx, s)
	if err != nil {
		return err
	}
	settings := client.ThreadSettings{Metadata: metadata, Retention: retention}
	thread, err := s.mesh.PutThread(ctx, c.Thread, settings)
	if err != nil {
		return err
	}
	s.printThread(thread)
	return nil
}

// retention lays the flags over the thread's own, which PutThread replaces as a whole.
func (c *threadsSetCommand) retention(ctx context.Context, s *session) (*pb.Retention, error) {
	if c.KeepCheckpoints == nil && c.TTL == nil && !c.DefaultRetention {
		return nil, nil
	}
	retention := &pb.Retention{}
	if !c.DefaultRetention {
		thread, err := s.mesh.Thread(ctx, c.Thread)
		if err != nil && client.Code(err) != fault.NotFound {
			return nil, err
		}
		if thread.GetRetention() != nil {
			retention = thread.GetRetention()
		}
	}
	if c.KeepCheckpoints != nil {
		retention.KeepCheckpoints = c.KeepCheckpoints
	}
	if c.TTL != nil {
		if *c.TTL < 0 {
			return nil, usagef("--ttl must not be negative")
		}
		retention.Ttl = durationpb.New(*c.TTL)
	}
	return retention, nil
}

type threadsCopyCommand struct {
	Thread string `arg:"" help:"The thread's id."`
	Copy   string `arg:"" optional:"" help:"The copy's id. Default a new id."`
}

func (c *threadsCopyCommand) Run(ctx context.Context, s *session) error {
	thread, err := s.mesh.CopyThread(ctx, c.Thread, c.Copy)
	if err != nil {
		return err
	}
	s.printThread(thread)
	return nil
}

type threadsDeleteCommand struct {
	Threads []string `arg:"" name:"thread" help:"The threads' ids."`
}

func (c *threadsDeleteCommand) Run(ctx context.Context, s *session) error {
	// The API deletes a mistyped thread without a word.
	for _, id := range c.Threads {
		if _, err := s.mesh.Thread(ctx, id); err != nil && client.Code(err) != fault.CorruptRecord {
			return err
		}
	}
	for _, id := range c.Threads {
		if err := s.mesh.DeleteThread(ctx, id); err != nil {
			return err
		}
		s.confirm(map[string]any{"deleted": id}, "Deleted thread %s.", id)
	}
	return nil
}
