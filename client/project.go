package client

import (
	"context"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Project returns what the namespace's workers have declared around their graphs, such as auth.
func (c *Client) Project(ctx context.Context) (*pb.GetProjectResponse, error) {
	return call(ctx, c, c.api.GetProject, &pb.GetProjectRequest{Namespace: c.config.Namespace})
}

// ResetProject forgets the settings that no connected worker declares. The namespace stays guarded.
func (c *Client) ResetProject(ctx context.Context) error {
	_, err := call(ctx, c, c.api.ResetProject, &pb.ResetProjectRequest{Namespace: c.config.Namespace})
	return err
}

// TurnOffAuth is ResetProject, and also ends the guarding of the namespace. It is refused while a
// worker that has auth is connected.
func (c *Client) TurnOffAuth(ctx context.Context) error {
	_, err := call(ctx, c, c.api.ResetProject, &pb.ResetProjectRequest{
		Namespace:   c.config.Namespace,
		TurnOffAuth: true,
	})
	return err
}
