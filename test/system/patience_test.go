package system

import (
	"context"
	"testing"
	"time"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestClientGivesUpThoughEachRefusalOutlastsItsPatience(t *testing.T) {
	t.Parallel()
	m := startMesh(t, layout{})
	impatient, err := client.New(client.Config{Address: m.coordinators[0].address, Patience: time.Microsecond})
	m.must(err)
	defer impatient.Close()
	m.redis.Kill()
	ctx, cancel := context.WithTimeout(m.ctx, 20*time.Second)
	defer cancel()
	_, err = impatient.Start(ctx, client.Request{Graph: "chain", Thread: "thread", Input: trail{}})
	m.requireCode(err, pb.ErrorCode_ERROR_CODE_UNAVAILABLE)
}
