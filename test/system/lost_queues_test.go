package system

import (
	"slices"
	"testing"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// The queues are in memory, so with one node dead and another restarted they can elect no leader.
func TestRunsGoOnWhenANATSClusterLosesItsQueues(t *testing.T) {
	t.Parallel()
	cluster := testenv.NATSCluster(t)
	m := startMesh(t, layout{natsURL: cluster.URL})
	run := m.start("ticker", "thread", ticker{})
	m.awaitTicks("thread")

	leader := m.leaderOf(cluster)
	leader.Kill()
	follower := cluster.Nodes[(slices.Index(cluster.Nodes, leader)+1)%len(cluster.Nodes)]
	m.must(follower.Restart())
	m.awaitTicks("thread")
	m.finishTicker(run)
	m.requireNoTaskStartedTwice()
}
