package client

import (
	"context"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Graphs lists the registered graphs with their versions.
func (c *Client) Graphs(ctx context.Context) ([]*pb.Graph, error) {
	response, err := call(ctx, c, c.api.ListGraphs, &pb.ListGraphsRequest{Namespace: c.config.Namespace})
	return response.GetGraphs(), err
}

// Spec returns the shape of a graph's version. An empty version means the current one.
func (c *Client) Spec(ctx context.Context, graph, version string) (*pb.GraphSpec, error) {
	response, err := call(ctx, c, c.api.GetGraph, &pb.GetGraphRequest{
		Namespace: c.config.Namespace,
		Graph:     graph,
		Version:   version,
	})
	return response.GetSpec(), err
}

// SetCurrentVersion picks the version that new input runs on. An empty one undoes that, and all retirements.
func (c *Client) SetCurrentVersion(ctx context.Context, graph, version string) (*pb.Graph, error) {
	response, err := call(ctx, c, c.api.SetCurrentVersion, &pb.SetCurrentVersionRequest{
		Namespace: c.config.Namespace,
		Graph:     graph,
		Version:   version,
	})
	return response.GetGraph(), err
}

// RetireVersion makes a version's threads move to the current one when they next run.
func (c *Client) RetireVersion(ctx context.Context, graph, version string) (*pb.Graph, error) {
	response, err := call(ctx, c, c.api.RetireVersion, &pb.RetireVersionRequest{
		Namespace: c.config.Namespace,
		Graph:     graph,
		Version:   version,
	})
	return response.GetGraph(), err
}

// Apply registers a graph whose nodes workers host by name, and makes it the current version,
// even if it is an earlier one.
func (c *Client) Apply(ctx context.Context, spec *pb.GraphSpec) (*pb.Graph, error) {
	response, err := call(ctx, c, c.api.RegisterGraph, &pb.RegisterGraphRequest{
		Namespace: c.config.Namespace,
		Spec:      spec,
	})
	if err != nil {
		return nil, err
	}
	return c.SetCurrentVersion(ctx, spec.GetName(), response.GetVersion())
}
