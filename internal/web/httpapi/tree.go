package httpapi

import (
	"slices"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// graphTree is a run's graph, or a nested graph that has begun and not ended.
type graphTree struct {
	Namespace []string    `json:"namespace"`
	Status    string      `json:"status"`
	GraphName string      `json:"graph_name"`
	Children  []graphTree `json:"children,omitempty"`
}

var treeStatuses = map[pb.ThreadStatus]string{
	pb.ThreadStatus_THREAD_STATUS_IDLE:   "completed",
	pb.ThreadStatus_THREAD_STATUS_BUSY:   "running",
	pb.ThreadStatus_THREAD_STATUS_PAUSED: "interrupted",
	pb.ThreadStatus_THREAD_STATUS_FAILED: "failed",
}

// tree answers agent.getTree for the thread's latest run.
func (c *call) tree(body *command) (commandReply, error) {
	t, err := c.findThread(c.threadID())
	if err == nil && t.GetRunId() == "" {
		err = fault.New(fault.NotFound, "the thread has no run")
	}
	if err != nil {
		return body.refused(err)
	}
	if c.visibleThreads != nil {
		c.checked = t
	}
	read, err := c.Coordinator.GetState(c.ctx, &pb.GetStateRequest{
		Namespace: c.namespace,
		ThreadId:  c.threadID(),
		Subgraphs: true,
	})
	if err != nil {
		return body.refused(err)
	}
	root := graphTree{Namespace: []string{}, Status: treeStatuses[t.GetStatus()], GraphName: t.GetGraph()}
	root.addChildren(read.GetState())
	return body.success(fields{"tree": root}), nil
}

func (g *graphTree) addChildren(s *pb.State) {
	for _, task := range s.GetTasks() {
		if task.GetState() == nil || len(task.GetResult()) > 0 {
			continue
		}
		namespace := append(slices.Clone(g.Namespace), task.GetNode()+":"+task.GetId())
		child := graphTree{Namespace: namespace, Status: g.Status, GraphName: task.GetNode()}
		child.addChildren(task.GetState())
		g.Children = append(g.Children, child)
	}
}
