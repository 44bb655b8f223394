package seam

import (
	"context"
	"sync/atomic"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// ToolRetry asks the mesh to retry the calls of one hosted tool, which then keep their task's id.
type ToolRetry struct {
	Tool   string
	Policy *pb.RetryPolicy
	// Used is set once a call has been made under the policy.
	Used atomic.Bool
}

type toolRetryKey struct{}

// WithToolRetry returns a context whose calls follow retry.
func WithToolRetry(ctx context.Context, retry *ToolRetry) context.Context {
	return context.WithValue(ctx, toolRetryKey{}, retry)
}

// UseToolRetry returns the policies for a call of a tool that is about to be made.
func UseToolRetry(ctx context.Context, tool string) []*pb.RetryPolicy {
	retry, ok := ctx.Value(toolRetryKey{}).(*ToolRetry)
	if !ok || retry.Tool != tool {
		return nil
	}
	retry.Used.Store(true)
	return []*pb.RetryPolicy{retry.Policy}
}
