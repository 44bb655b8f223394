package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

type money struct {
	Cents    int    `json:"cents"`
	Currency string `json:"currency"`
}

// order has a number as its total in the old version, and money in the new.
type order[Total any] struct {
	Total Total    `json:"total,omitzero"`
	Log   []string `json:"log,omitzero"   reducer:"append"`
}

func toMoney(l *ledger) *graph.Migration {
	type totals struct {
		Total money `json:"total"`
	}
	return graph.NewMigration("money", func(old order[int]) (totals, error) {
		l.note("migration")
		if old.Total < 0 {
			return totals{}, errors.New("the total is negative")
		}
		return totals{money{100 * old.Total, "EUR"}}, nil
	})
}

// refunds asks in the node that is named, and then pays. It is a subgraph if inner is set.
func refunds[Total any](l *ledger, asker string, inner *graph.Graph, migrations ...*graph.Migration) *graph.Graph {
	g := graph.New[order[Total]]("g")
	if inner != nil {
		g.Subgraph(asker, inner)
	} else {
		g.Node(asker, func(ctx context.Context, s *order[Total]) (graph.Update, error) {
			l.note(graph.Info(ctx).TaskID)
			answer, err := graph.Interrupt[string](ctx, "pay?")
			return graph.Update{graph.Append(&s.Log, answer)}, err
		})
	}
	g.Node("pay", func(_ context.Context, s *order[Total]) (graph.Update, error) {
		return graph.Update{graph.Append(&s.Log, fmt.Sprint("paid ", s.Total))}, nil
	})
	g.Edge(graph.Start, asker, "pay")
	g.Migrations(migrations...)
	return g.MustCompile()
}

// pauseOld runs threads up to their question on a version that then goes. It answers those that are to be idle.
func (c cluster) pauseOld(old *graph.Graph, paused, idle []string) {
	stop := c.deploy(old)
	for _, thread := range append(paused, idle...) {
		invoke(c.t, c.Mesh, client.Request{Graph: "g", Thread: thread, Input: order[int]{Total: 5}})
	}
	for _, thread := range idle {
		invoke(c.t, c.Mesh, client.Request{Thread: thread, Resume: "once"})
	}
	stop()
}

func (c cluster) resume(thread string) []string {
	return invoke(c.t, c.Mesh, client.Request{Thread: thread, Resume: "yes"}).Output.Log
}

func (c cluster) sources(thread string) (newestFirst []string) {
	for _, s := range collect(c.History(c.t.Context(), thread, client.HistoryOptions{})) {
		newestFirst = append(newestFirst, s.GetSource())
	}
	return newestFirst
}

// expectUntouched makes a request that must be refused.
func (c cluster) expectUntouched(request client.Request, code pb.ErrorCode, mentions ...string) {
	c.t.Helper()
	before := ok(c.State(c.t.Context(), request.Thread, client.StateOptions{}))
	status := ok(c.Thread(c.t.Context(), request.Thread)).GetStatus()
	refused(c.t, invokeErr(c.t, c.Mesh, request), code, mentions...)
	equal(c.t, "state", ok(c.State(c.t.Context(), request.Thread, client.StateOptions{})).String(), before.String())
	equal(c.t, "status", ok(c.Thread(c.t.Context(), request.Thread)).GetStatus(), status)
}

func TestAThreadThatDoesNotFitIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	var l ledger
	old := refunds[int](&l, "ask", nil)
	c.pauseOld(old, []string{"paused"}, []string{"idle"})
	stop := c.deploy(refunds[money](&l, "ask", nil))
	c.expectUntouched(client.Request{Thread: "paused", Resume: "yes"}, fault.VersionRetired, `key "total"`)
	c.expectUntouched(client.Request{Thread: "idle", Input: state{}}, fault.VersionRetired, `key "total"`)
	stop()
	stop = c.deploy(refunds[int](&l, "approve", nil))
	c.expectUntouched(client.Request{Thread: "paused", Resume: "yes"}, fault.VersionRetired, `node "ask"`)
	equal(
		t,
		"an idle thread needs no node",
		invoke(t, c.Mesh, client.Request{Thread: "idle", Input: state{}}).Paused(),
		true,
	)
	stop()
	c.deploy(refunds[float64](&l, "ask", nil))
	equal(t, "log", c.resume("paused"), []string{"yes", "paid 5"})
}

func TestAMigrationRunsOnceAndKeepsTheQuestion(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	var l ledger
	c.pauseOld(refunds[int](&l, "ask", nil), []string{"t"}, nil)
	paused, _ := stateOf(t, c.Mesh, "t")
	l.take()
	c.deploy(
		refunds[money](
			&l,
			"approve",
			nil,
			toMoney(&l),
			graph.RenameNodes("names", map[string]string{"ask": "approve"}),
		),
	)
	answer := client.Request{
		Thread:     "t",
		Checkpoint: paused.GetCheckpoint(),
		Answers:    map[string]any{paused.GetInterrupts()[0].GetId(): "yes"},
	}
	equal(t, "log", invoke(t, c.Mesh, answer).Output.Log, []string{"yes", "paid {500 EUR}"})
	equal(t, "starts", l.take(), map[string]int{"migration": 1, paused.GetTasks()[0].GetId(): 1})
	equal(t, "history", c.sources("t"), []string{"loop", "loop", "migration", "loop", "input"})
	history := collect(c.History(t.Context(), "t", client.HistoryOptions{}))
	equal(t, "the old state", string(history[3].GetValues()), string(paused.GetValues()))
	equal(t, "the question in history", exchanges(history[2].GetTasks()[0]), []string{`"pay?"="yes"`})

	invoke(t, c.Mesh, client.Request{Thread: "t", Input: state{}})
	equal(t, "log of the next turn", c.resume("t")[3], "paid {500 EUR}")
	equal(t, "further migrations", l.take()["migration"], 0)

	invoke(t, c.Mesh, client.Request{Thread: "t", Checkpoint: history[4].GetCheckpoint(), Input: order[money]{}})
	equal(t, "migrations for a fork from before", l.take()["migration"], 1)
}

func TestAMigrationKeepsASubgraphWhereItPaused(t *testing.T) {
	t.Parallel()
	config := coordinator.Config{Grace: shortGrace, KeepCheckpoints: 1, ReplayWindow: time.Millisecond}
	c := cluster{stepmeshtest.StartWith(t, stepmeshtest.Config{Coordinator: config}), t}
	var l ledger
	inner := chain("inner", "first", l.logs, "ask", l.asks("one?", "two?")).MustCompile()
	c.pauseOld(refunds[int](&l, "sub", inner), []string{"t"}, nil)
	c.deploy(refunds[money](&l, "sub", inner, toMoney(&l)))
	c.resume("t")
	eventually(t, "pruning", func() bool { return len(c.sources("t")) == 2 })
	paused, _ := stateOf(t, c.Mesh, "t")
	edit := client.Edit{Checkpoint: paused.GetTasks()[0].GetState().GetCheckpoint(), Values: entries("edited")}
	ok(c.UpdateState(t.Context(), "t", edit))
	c.resume("t")
	equal(t, "log", c.resume("t"), []string{"first", "edited", "yes", "yes", "paid {500 EUR}"})
	starts := l.take()
	equal(t, "starts of first, and migrations", []int{starts["first"], starts["migration"]}, []int{1, 1})
}

func TestWhatAMigrationCannotReachIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	var l ledger
	inner := chain("inner", "first", l.logs, "ask", l.asks("?")).MustCompile()
	c.pauseOld(refunds[int](&l, "sub", inner), []string{"t"}, nil)
	answer := client.Request{Thread: "t", Resume: "yes"}
	stop := c.deploy(refunds[int](&l, "team", inner, graph.RenameNodes("names", map[string]string{"sub": "team"})))
	c.expectUntouched(answer, fault.VersionRetired, `"sub" cannot be renamed`)
	stop()
	c.deploy(refunds[money](&l, "sub", inner, graph.NewMigration("wrong", func(order[int]) (order[string], error) {
		return order[string]{Total: "five"}, nil
	})))
	c.expectUntouched(answer, fault.VersionRetired, `key "total"`)
}

func TestAFailedMigrationLeavesTheThreadAlone(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	var l ledger
	stop := c.deploy(refunds[int](&l, "ask", nil))
	invoke(t, c.Mesh, client.Request{Graph: "g", Thread: "t", Input: order[int]{Total: -1}})
	stop()
	c.deploy(refunds[money](&l, "ask", nil, toMoney(&l)))
	c.expectUntouched(client.Request{Thread: "t", Resume: "yes"}, fault.NodeFailed, `migration "money"`, "negative")
}

func TestARollbackDoesNotMisreadMigratedThreads(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	var l ledger
	old := refunds[int](&l, "ask", nil)
	c.pauseOld(old, []string{"migrated", "untouched"}, nil)
	stop := c.deploy(refunds[int](&l, "ask", nil, graph.NewMigration("cents", func(o order[int]) (order[int], error) {
		return order[int]{Total: 100 * o.Total}, nil
	})))
	equal(t, "log", c.resume("migrated"), []string{"yes", "paid 500"})
	stop()
	c.deploy(old)
	c.expectUntouched(client.Request{Thread: "migrated", Input: state{}}, fault.VersionRetired, `migration "cents"`)
	equal(t, "log", c.resume("untouched"), []string{"yes", "paid 5"})
}

func TestAFirstRunThatNoNodeHasSeenIsNewInputToTheNextVersion(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	var l ledger
	cents := graph.NewMigration("cents", func(o order[int]) (order[int], error) {
		return order[int]{Total: 100 * o.Total}, nil
	})
	old := refunds[int](&l, "ask", nil)
	stop := c.deploy(old)
	// First a rollout, and then its undoing.
	for i, next := range []*graph.Graph{refunds[int](&l, "ask", nil, cents), old} {
		stop()
		thread := fmt.Sprint("sent in gap ", i)
		run := ok(c.Start(t.Context(), client.Request{Graph: "g", Thread: thread, Input: order[int]{Total: 7}}))
		waitingFor(t, c.Mesh, run, pb.WaitKind_WAIT_KIND_POOL)
		stop = c.deploy(next)
		equal(t, "the log at the pause", c.logOf(run), "")
		equal(t, "log", c.resume(thread), []string{"yes", "paid 7"})
	}
}

func TestARunThatIsUnderWayIsMigratedWhenItMoves(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	var l ledger
	c.pauseOld(refunds[int](&l, "ask", nil), []string{"kept", "undone"}, nil)
	kept := ok(c.Start(t.Context(), client.Request{Thread: "kept", Resume: "yes"}))
	waitingFor(t, c.Mesh, kept, pb.WaitKind_WAIT_KIND_POOL)
	stop := c.deploy(refunds[money](&l, "ask", nil, toMoney(&l)))
	equal(t, "log", c.logOf(kept), "yes paid {500 EUR}")

	// The rollback of a run keeps the migration that came before it.
	stop()
	slow := newGate()
	g := graph.New[order[money]]("g")
	g.Node("ask", func(ctx context.Context, _ *order[money]) (graph.Update, error) { return slow.node(ctx, nil) })
	g.Edge(graph.Start, "ask")
	g.Migrations(toMoney(&l))
	c.deploy(g.MustCompile())
	undone := ok(c.Start(t.Context(), client.Request{Thread: "undone", Resume: "yes"}))
	<-slow.entered
	ok(c.RollBack(t.Context(), "undone", undone.GetId()))
	after, _ := stateOf(t, c.Mesh, "undone")
	equal(t, "source and questions", []any{after.GetSource(), len(after.GetInterrupts())}, []any{"migration", 1})
}
