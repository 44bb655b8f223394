// Package taskctx keeps in a context what the store, tool and auth packages need of running code:
// a way to reach the mesh, and the end user.
package taskctx

import (
	"context"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Asker sends a request and waits for its reply. An error reply comes back as an error.
type Asker interface {
	Ask(ctx context.Context, request *pb.Request) (*pb.Reply, error)
}

type askerKey struct{}

// WithAsker returns a context that reaches the mesh through asker.
func WithAsker(ctx context.Context, asker Asker) context.Context {
	return context.WithValue(ctx, askerKey{}, asker)
}

// AskerOf returns the context's Asker, or nil.
func AskerOf(ctx context.Context) Asker {
	asker, _ := ctx.Value(askerKey{}).(Asker)
	return asker
}

type userKey struct{}

// WithUser returns a context for code that acts for an end user, who may be nil.
func WithUser(ctx context.Context, user *pb.User) context.Context {
	if user == nil {
		return ctx
	}
	return context.WithValue(ctx, userKey{}, user)
}

// UserOf returns the context's user, or nil.
func UserOf(ctx context.Context) *pb.User {
	user, _ := ctx.Value(userKey{}).(*pb.User)
	return user
}
