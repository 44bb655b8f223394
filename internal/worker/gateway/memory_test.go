package gateway_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/internal/worker/gateway"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestAGatewayWithNoMemoryToSpareLeavesTasksToOthers(t *testing.T) {
	m := start(t)
	small := m.throughNew(gateway.Config{Address: m.conn.Target(), MemoryBytes: maxBytes})
	busy := small.connect(hosting("a"))
	largeEnded := m.run("large", fmt.Sprintf(`{"log":[%q]}`, strings.Repeat("x", maxBytes/2)))
	_, large := busy.task()
	heldBack := small.connect(hosting("a"))

	ended := m.run("next", `{}`)
	time.Sleep(200 * time.Millisecond) // enough for a worker that is not held back to take the task
	elsewhere := m.connect(hosting("a"))
	_, handle := elsewhere.task()
	elsewhere.send(logged(handle, "elsewhere"), drain())
	expect(t, "the output", string(ended().GetOutput()), `{"log":["elsewhere"]}`)
	_ = elsewhere.end()

	busy.send(drain(), logged(large, "done"))
	largeEnded()
	_ = busy.end()
	m.run("last", `{}`)
	task, _ := heldBack.task()
	expect(t, "the thread of the task once there is room", task.GetThreadId(), "last")
}

func drain() *pb.ToGateway { return &pb.ToGateway{Kind: &pb.ToGateway_Drain{Drain: &pb.Drain{}}} }
