package hooks

import (
	"context"
	"slices"
	"time"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

var endingTrace = &hook{purpose: "end a run's trace", deadline: 30 * time.Second, repeatable: true}

// isProject tells a worker that declares settings from one that only ends stages.
func isProject(offer *pb.HookOffer) bool {
	return offer.GetProject() != nil || len(offer.GetEndsStagesOf()) == 0
}

func endsStages(graph string) func(*pb.HookOffer) bool {
	return func(offer *pb.HookOffer) bool {
		return describes(graph)(offer) || slices.Contains(offer.GetEndsStagesOf(), graph)
	}
}

// StageEnded has one of a graph's workers report the end of a traced stage. It does not block.
func (h *Hub) StageEnded(namespace, graph string, stage *pb.Stage) {
	go func() {
		call := &pb.HookCall{Kind: &pb.HookCall_StageEnded{StageEnded: stage}}
		_, err := h.ask(context.Background(), namespace, endingTrace, endsStages(graph), call)
		if err != nil {
			h.log.Warn("a trace stays open", "namespace", namespace, "graph", graph, "id", stage.GetId(), "error", err)
		}
	}()
}
