package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

//nolint:lll // a struct tag cannot be broken
type limitsCommand struct {
	List   limitsListCommand   `cmd:"" default:"withargs" help:"List the limits, with how many tasks run and wait. This is the default."`
	Set    limitsSetCommand    `cmd:"" help:"Create or replace a limit, as in: limits set model --node call_model --rate 60/1m"`
	Delete limitsDeleteCommand `cmd:"" help:"Delete a limit."`
}

type limitsListCommand struct{}

func (*limitsListCommand) Run(ctx context.Context, s *session) error {
	limits, err := s.mesh.Limits(ctx)
	if err != nil {
		return err
	}
	list := listing[*pb.LimitStatus]{
		noun:   "limits",
		header: []string{"LIMIT", "COVERS", "TOTAL", "KEY", "PER KEY", "RUNNING", "WAITING"},
		row:    limitRow,
	}
	return list.print(s, func(yield func(*pb.LimitStatus, error) bool) {
		for _, limit := range limits {
			if !yield(limit, nil) {
				return
			}
		}
	}, noLimit)
}

func limitRow(status *pb.LimitStatus) []string {
	limit := status.GetLimit()
	covers := "pool " + limit.GetPool()
	if limit.GetNode() != "" {
		covers = "node " + limit.GetNode()
	} else if limit.GetTool() != "" {
		covers = "tool " + limit.GetTool()
	}
	if limit.GetGraph() != "" {
		covers += " in " + limit.GetGraph()
	}
	return []string{
		limit.GetName(), covers, describeAllowance(limit.GetTotal()), limit.GetKey(),
		describeAllowance(limit.GetPerKey()), fmt.Sprint(status.GetRunning()), fmt.Sprint(status.GetWaiting()),
	}
}

func describeAllowance(allowance *pb.Allowance) string {
	var terms []string
	if allowance.GetConcurrency() > 0 {
		terms = append(terms, fmt.Sprintf("%d at once", allowance.GetConcurrency()))
	}
	if allowance.GetRate() > 0 {
		terms = append(terms, fmt.Sprintf("%d/%s", allowance.GetRate(), allowance.GetPer().AsDuration()))
	}
	return strings.Join(terms, ", ")
}

// rate is a flag such as 60/1m.
type rate struct {
	starts uint32
	per    time.Duration
}

func (r *rate) UnmarshalText(text []byte) error {
	count, span, _ := strings.Cut(string(text), "/")
	starts, countErr := strconv.ParseUint(count, 10, 32)
	per, spanErr := time.ParseDuration(span)
	if countErr != nil || spanErr != nil || starts == 0 || per <= 0 {
		return fmt.Errorf("expected a rate such as 60/1m or 5/1s, but got %q", text)
	}
	*r = rate{starts: uint32(starts), per: per}
	return nil
}

//nolint:lll // a struct tag cannot be broken
type limitsSetCommand struct {
	Name           string `arg:"" help:"The limit's name."`
	Node           string `xor:"target" required:"" placeholder:"NAME" help:"Cover the node or the called task of this name."`
	Tool           string `xor:"target" required:"" placeholder:"NAME" help:"Cover the calls of this tool."`
	Pool           string `xor:"target" required:"" placeholder:"NAME" help:"Cover this pool's tasks."`
	Graph          string `placeholder:"NAME" help:"Cover only this graph's tasks."`
	Concurrency    uint32 `placeholder:"N" help:"The most tasks that run at once."`
	Rate           rate   `placeholder:"N/TIME" help:"The most tasks that start in a stretch of time, such as 60/1m."`
	Key            string `placeholder:"PATH" help:"Where a task's key comes from: user, thread, or a path such as context.tenant."`
	KeyConcurrency uint32 `placeholder:"N" help:"The most tasks of one key that run at once."`
	KeyRate        rate   `placeholder:"N/TIME" help:"The most tasks of one key that start in a stretch of time."`
}

func (c *limitsSetCommand) Run(ctx context.Context, s *session) error {
	err := s.mesh.SetLimit(ctx, client.Limit{
		Name: c.Name, Node: c.Node, Tool: c.Tool, Pool: c.Pool, Graph: c.Graph, Key: c.Key,
		Total:  client.Allowance{Concurrency: c.Concurrency, Rate: c.Rate.starts, Per: c.Rate.per},
		PerKey: client.Allowance{Concurrency: c.KeyConcurrency, Rate: c.KeyRate.starts, Per: c.KeyRate.per},
	})
	if err == nil {
		s.confirm(map[string]any{"set": c.Name}, "Set limit %s.", c.Name)
	}
	return err
}

type limitsDeleteCommand struct {
	Name string `arg:"" help:"The limit's name."`
}

func (c *limitsDeleteCommand) Run(ctx context.Context, s *session) error {
	limits, err := s.mesh.Limits(ctx)
	if err != nil {
		return err
	}
	// The API deletes a mistyped limit without a word.
	if !slices.ContainsFunc(limits, func(l *pb.LimitStatus) bool { return l.GetLimit().GetName() == c.Name }) {
		return notFoundf("there is no limit %q in %s", c.Name, s.namespaceInWords())
	}
	if err := s.mesh.DeleteLimit(ctx, c.Name); err != nil {
		return err
	}
	s.confirm(map[string]any{"deleted": c.Name}, "Deleted limit %s.", c.Name)
	return nil
}
