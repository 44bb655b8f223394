package system

import (
	"slices"
	"testing"

	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

func TestOneSuperstepRunsOnBothWorkers(t *testing.T) {
	t.Parallel()
	m := startMesh(t, layout{workers: 2, workerEnv: []string{"STEPMESH_SLOTS=2"}})
	run := m.start("spread", "thread", trail{Hold: "part"})
	tasksByPID := map[int]int{}
	for _, s := range m.awaitStarts("thread", "part", 4) {
		tasksByPID[s.PID]++
	}
	for _, worker := range m.workers {
		if got := tasksByPID[worker.PID()]; got != 2 {
			t.Errorf("the %s runs %d tasks in its 2 slots", worker.name, got)
		}
	}
	m.finish(run, spreadLog...)
	m.requireNoTaskStartedTwice()
}

func TestEveryServiceAnswersHealthAndReflection(t *testing.T) {
	t.Parallel()
	m := startMesh(t, layout{})
	for s, own := range map[*service][]string{
		m.stores[0]:       {"stepmesh.v1.CheckpointService"},
		m.coordinators[0]: {"stepmesh.v1.CoordinatorService", "stepmesh.v1.WorkerService"},
		m.workers[0]:      nil,
	} {
		listed := m.reflect(s)
		for _, want := range append(own, "grpc.health.v1.Health") {
			if !slices.Contains(listed, want) {
				t.Errorf("the %s lists %q, without %s", s.name, listed, want)
			}
		}
	}
}

func (m *mesh) reflect(s *service) (names []string) {
	conn, err := rpc.Dial(s.address)
	m.must(err)
	defer conn.Close()
	stream, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(m.ctx)
	m.must(err)
	m.must(stream.Send(&reflectionpb.ServerReflectionRequest{
		MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{},
	}))
	response, err := stream.Recv()
	m.must(err)
	for _, listed := range response.GetListServicesResponse().GetService() {
		names = append(names, listed.GetName())
	}
	return names
}
