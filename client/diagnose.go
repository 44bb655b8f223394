package client

import (
	"context"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Diagnose checks the mesh's connections and settings, looks for stranded threads, and reports on its pools.
func (c *Client) Diagnose(ctx context.Context) (*pb.DiagnoseResponse, error) {
	return call(ctx, c, c.api.Diagnose, &pb.DiagnoseRequest{Namespace: c.config.Namespace, WithThreads: true})
}

// Workers reports on the namespace's pools and workers.
func (c *Client) Workers(ctx context.Context) (*pb.ListWorkersResponse, error) {
	return call(ctx, c, c.api.ListWorkers, &pb.ListWorkersRequest{Namespace: c.config.Namespace})
}

// Explain says what a thread is waiting for, and what to do about it.
func (c *Client) Explain(ctx context.Context, thread string) (*pb.ExplainThreadResponse, error) {
	return call(ctx, c, c.api.ExplainThread, &pb.ExplainThreadRequest{Namespace: c.config.Namespace, ThreadId: thread})
}
