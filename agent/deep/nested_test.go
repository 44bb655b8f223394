package deep_test

import (
	"context"
	"testing"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/deep"
	. "github.com/stepmesh/stepmesh/agent/internal/harness"
	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// subagentOf reads the subagent in which the thread "t" has paused.
func subagentOf(t *testing.T, e *Env) (*pb.State, deep.State) {
	t.Helper()
	top, err := e.State(t.Context(), "t", client.StateOptions{})
	Must(t, err)
	at := &pb.CheckpointRef{Ns: top.GetTasks()[0].GetCheckpointNs()}
	inner, err := e.State(t.Context(), "t", client.StateOptions{Checkpoint: at})
	Must(t, err)
	values, err := client.Decode[deep.State](inner.GetValues())
	Must(t, err)
	return inner, values
}

func TestAPausedSubagentIsReadEditedRolledBackAndForked(t *testing.T) {
	t.Parallel()
	var starts Log
	stuck := make(chan struct{}, 1)
	pay := Tool("pay", func(context.Context) (string, error) {
		starts.Add("pay")
		return "paid", nil
	})
	ask := Tool("ask", func(ctx context.Context) (string, error) { return graph.Interrupt[string](ctx, "?") })
	hold := Tool("hold", func(ctx context.Context) (string, error) {
		if starts.Add("hold") > 2 {
			return "", nil
		}
		stuck <- struct{}{}
		<-ctx.Done()
		return "", ctx.Err()
	})
	e := Deep(t, agent.Config{Model: caller(), Tools: Tools(pay, ask, hold)}, deep.Config{})
	e.Ask("t", task("general-purpose", "pay {}", write("/a", "draft"), "ask {}", "hold {}"))
	paused, values := subagentOf(t, e)
	Equal(t, []any{values.Files["/a"].Content, values.Messages[2].Text(), len(paused.GetInterrupts())},
		[]any{"draft", "paid", 1})

	run, err := e.Start(t.Context(), client.Request{Thread: "t", Resume: "a mistake"})
	Must(t, err)
	<-stuck
	_, err = e.RollBack(t.Context(), "t", run.GetId())
	Must(t, err)
	restored, _ := subagentOf(t, e)
	Equal(t, []any{restored.GetCheckpoint().GetId(), len(restored.GetInterrupts())},
		[]any{paused.GetCheckpoint().GetId(), 1})

	_, err = e.UpdateState(t.Context(), "t", client.Edit{
		Checkpoint: &pb.CheckpointRef{Ns: paused.GetCheckpoint().GetNs()},
		Values:     map[string]any{"files": map[string]*deep.File{"/a": {Content: "edited"}}},
	})
	Must(t, err)
	finish := func(from *pb.CheckpointRef) string {
		t.Helper()
		Equal(t, Run[deep.State](e, client.Request{Thread: "t", Checkpoint: from}).Paused(), true)
		result := Run[deep.State](e, client.Request{Thread: "t", Resume: "yes"})
		Equal(t, Results(result), []string{"Done."})
		return result.Output.Files["/a"].Content
	}
	Equal(t, finish(nil), "edited")
	Equal(t, finish(paused.GetCheckpoint()), "draft")
	Equal(t, starts.Lines(), []string{"pay", "hold", "hold", "hold"})
}
