package system

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
)

func TestRunsGoOnThroughASentinelFailover(t *testing.T) {
	t.Parallel()
	group := testenv.RedisSentinel(t)
	m := startMesh(t, layout{redisURL: group.URL})
	m.pause("paused")
	run := m.start("ticker", "ticking", ticker{})
	m.awaitTicks("ticking")
	// The failover may lose the last writes, and so repeat a task, but it must not lose the run.
	m.must(group.Nodes[1].AwaitReply("1", "EXISTS", redisKeyOf("ticking")))

	group.Nodes[0].Kill()
	m.awaitTicks("ticking")
	m.finishTicker(run)
	m.history("ticking")
	m.resume("paused")
}

func TestRunsGoOnWithoutTheLeadingNATSNode(t *testing.T) {
	t.Parallel()
	cluster := testenv.NATSCluster(t)
	m := startMesh(t, layout{natsURL: cluster.URL, workers: 2})
	run := m.start("ticker", "thread", ticker{})
	m.awaitTicks("thread")

	m.leaderOf(cluster).Kill()
	m.awaitTicks("thread")
	m.finishTicker(run)
	m.requireNoTaskStartedTwice()
}

// leaderOf returns the node that leads the stream of tickets.
func (m *mesh) leaderOf(cluster *testenv.NATSClusterServers) *testenv.NATSServer {
	m.t.Helper()
	for _, node := range cluster.Nodes {
		conn, err := nats.Connect(node.URL)
		m.must(err)
		defer conn.Close()
		js, err := jetstream.New(conn)
		m.must(err)
		stream, err := js.Stream(m.ctx, queues.Queue{Namespace: records.DefaultNamespace}.Wire().GetStream())
		m.must(err)
		if stream.CachedInfo().Cluster.Leader == conn.ConnectedServerName() {
			return node
		}
	}
	m.t.Fatal("no node leads the stream")
	return nil
}
