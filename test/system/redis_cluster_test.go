package system

import (
	"testing"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestOddThreadIDsStayWholeOnACluster(t *testing.T) {
	t.Parallel()
	cluster := testenv.RedisCluster(t, "--appendfsync", "always")
	m := startMesh(t, layout{redisURL: cluster.URL})
	threads := []string{
		"{tagged}one", "{tagged}two", "{} empty tag", "open { only", "} before {", "stepmesh:default:{0}:t.x",
		"  with  spaces  ", "对话：第一个", "{中文}: 线程", "stars * and > arrows",
	}
	var runs []*pb.Run
	for _, thread := range threads {
		runs = append(runs, m.start("ticker", thread, ticker{}))
	}
	m.awaitTicks(threads[0])
	m.must(cluster.Nodes[1].Restart())
	for _, run := range runs {
		m.awaitTicks(run.GetThreadId())
	}
	for _, run := range runs {
		m.finishTicker(run)
		m.history(run.GetThreadId())
	}
	m.requireNoTaskStartedTwice()

	shardsOf := map[string]int{}
	for _, node := range cluster.Nodes {
		held := 0
		all := m.contentsOf(node)
		for _, thread := range threads {
			if len(all.tracesOf(thread)) > 0 {
				held++
				shardsOf[thread]++
			}
		}
		if held == 0 {
			t.Errorf("the shard at %s holds none of the threads", node.Address)
		}
	}
	for _, thread := range threads {
		if shardsOf[thread] != 1 {
			t.Errorf("thread %q is on %d shards, want 1", thread, shardsOf[thread])
		}
		m.must(m.client.DeleteThread(m.ctx, thread))
		_, err := m.client.Thread(m.ctx, thread)
		m.requireCode(err, pb.ErrorCode_ERROR_CODE_NOT_FOUND)
	}
	for _, thread := range threads {
		m.awaitNoTraceOf(thread, cluster.Nodes...)
	}
}
