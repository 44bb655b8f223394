package httpapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// hiddenTag marks the runnables that LangGraph's server leaves out of the mode "events".
const hiddenTag = "langsmith:hidden"

// rootStart is the place of the first frame of the mode "events". A worker opens the run's stage after the
// first values are recorded, but clients expect its start before all else.
var rootStart = position{frame: 1}

// checkEvents refuses the mode "events" for a graph that has no LangChain runnables to tell of.
func checkEvents(modes []string, g *pb.GraphSpec) error {
	if slices.Contains(modes, "events") && !g.GetTaggedValues() {
		return invalid(
			`the stream mode "events" tells of LangChain's runnables, and this graph is no LangGraph program`,
		)
	}
	return nil
}

func startsRoot(event *pb.Event) bool {
	return event.GetStage().GetKind() == pb.Stage_KIND_RUN && event.GetStage().GetEndedAt() == nil
}

// langchainEvents gives an event of the mode "events" as none, one or two of LangChain's.
func (r reader) langchainEvents(event *pb.Event) [][]byte {
	stage := event.GetStage()
	if stage == nil {
		if isHidden(event.GetData()) {
			return nil
		}
		return [][]byte{r.dialect.Out(event.GetData())}
	}
	if isHidden(stage.GetHead()) {
		return nil
	}
	isRoot := stage.GetKind() == pb.Stage_KIND_RUN
	input := raw(r.dialect.State(stage.GetInput()))
	output := raw(r.dialect.State(stage.GetOutput()))
	if isRoot {
		input = r.dialect.Out(stage.GetInput()) // as the client gave it
	}
	switch {
	case stage.GetEndedAt() == nil:
		return [][]byte{r.stageEvent(stage, "start", fields{"input": input})}
	case stage.GetError() != nil:
		return [][]byte{
			r.stageEvent(stage, "error", fields{"error": agentserver.FailureOf(stage.GetError()), "input": input}),
		}
	case isRoot:
		return [][]byte{r.stageEvent(stage, "end", fields{"output": output})}
	case len(stage.GetInterrupts()) > 0:
		return [][]byte{r.stageEvent(stage, "error", fields{"error": r.pauseOf(stage), "input": input})}
	}
	end := r.stageEvent(stage, "end", fields{"output": output, "input": input})
	if stage.GetKind() == pb.Stage_KIND_NODE {
		return [][]byte{r.stageEvent(stage, "stream", fields{"chunk": output}), end}
	}
	return [][]byte{end}
}

func isHidden(event []byte) bool {
	tags := gjson.GetBytes(event, "tags").Array()
	return slices.ContainsFunc(tags, func(tag gjson.Result) bool { return tag.Str == hiddenTag })
}

func (r reader) stageEvent(stage *pb.Stage, phase string, data fields) []byte {
	parents := []string{}
	for _, outer := range stage.GetAncestors() {
		parents = append(parents, outer.GetId())
	}
	name := jsontext.Object(jsontext.Member{Key: "event", Value: jsontext.Quote("on_chain_" + phase)})
	own := encode(fields{"data": data, "run_id": stage.GetId(), "parent_ids": parents})
	return agentserver.Merged(name, r.dialect.Out(stage.GetHead()), own)
}

// pauseOf is the exception with which LangGraph leaves a subgraph that has questions.
func (r reader) pauseOf(stage *pb.Stage) failure {
	var asked []string
	for _, one := range interruptsOf(r.dialect, stage.GetInterrupts()) {
		asked = append(asked, fmt.Sprintf("Interrupt(value=%s, id='%s'),", one.Value, one.ID))
	}
	return failure{Error: "GraphInterrupt", Message: "(" + strings.Join(asked, " ") + ")"}
}
