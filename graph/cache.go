package graph

import (
	"context"
	"crypto/sha256"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// throughCache runs the node's body unless its result is cached. Routers are not cached, since
// they may read more of the state than the key covers.
func (x *execution) throughCache(ctx context.Context) (*pb.TaskResult, error) {
	policy := x.node.cache
	if policy == nil {
		return x.runBody(ctx)
	}
	prefix := fmt.Sprintf("%q %q %q %q ", x.task.GetGraph(), x.task.GetVersion(), x.task.GetPath(), x.task.GetNode())
	input := jsontext.Canonical(x.input(policy.channels))
	key := fmt.Sprintf("%x", sha256.Sum256(append([]byte(prefix), input...)))
	// The cache only saves work, so a node does not fail with it.
	reply, _ := x.Ask(ctx, &pb.Request{Kind: &pb.Request_GetCache{GetCache: key}})
	hit := &pb.TaskResult{}
	err := proto.Unmarshal(reply.GetCached(), hit)
	if err == nil && len(reply.GetCached()) > 0 {
		hit.Cached = true
		return hit, nil
	}
	result, err := x.runBody(ctx)
	if err != nil {
		return nil, err
	}
	if encoded, err := proto.Marshal(result); err == nil {
		write := &pb.CacheWrite{Key: key, Value: encoded, Ttl: durationpb.New(policy.lifetime)}
		_, _ = x.Ask(ctx, &pb.Request{Kind: &pb.Request_PutCache{PutCache: write}})
	}
	return result, nil
}
