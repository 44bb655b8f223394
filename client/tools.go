package client

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/tool"
)

// Tools lists the named tools, or all of them, with how many workers host each.
func (c *Client) Tools(ctx context.Context, names ...string) (*pb.ListToolsResponse, error) {
	return call(ctx, c, c.api.ListTools, &pb.ListToolsRequest{
		Namespace: c.config.Namespace,
		Query:     &pb.ToolQuery{Names: names},
	})
}

// DeleteTool forgets a tool, until a worker that hosts it next connects.
func (c *Client) DeleteTool(ctx context.Context, name string) error {
	_, err := call(ctx, c, c.api.DeleteTool, &pb.DeleteToolRequest{Namespace: c.config.Namespace, Name: name})
	return err
}

// CallTool runs a tool once. The call goes on if ctx ends.
func (c *Client) CallTool(ctx context.Context, name string, args any) (tool.Result, error) {
	text, err := jsontext.Marshal(args)
	if err != nil {
		return tool.Result{}, fmt.Errorf("the arguments cannot be encoded: %w", err)
	}
	response, err := call(ctx, c, c.api.CallTool, &pb.CallToolRequest{
		Namespace:      c.config.Namespace,
		Name:           name,
		Arguments:      text,
		IdempotencyKey: rand.Text(),
	})
	if err != nil {
		return tool.Result{}, err
	}
	return Decode[tool.Result](response.GetResult())
}
