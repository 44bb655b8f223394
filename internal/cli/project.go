package cli

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

//nolint:lll // a struct tag cannot be broken
type projectCommand struct {
	Show  projectShowCommand  `cmd:"" default:"withargs" help:"Show the settings that are in force. This is the default."`
	Reset projectResetCommand `cmd:"" help:"Forget the settings that no connected worker declares."`
}

type projectShowCommand struct{}

func (*projectShowCommand) Run(ctx context.Context, s *session) error {
	found, err := s.mesh.Project(ctx)
	if err != nil {
		return err
	}
	if s.JSON {
		s.out.json(found)
		return nil
	}
	web := found.GetProject().GetWeb()
	store := found.GetProject().GetStore()
	origins := strings.Join(web.GetCors().GetOrigins(), " ") + " " + web.GetCors().GetOriginPattern()
	s.details([][]string{
		{"auth", describeAuth(found)},
		{"routes", strings.Join(web.GetPaths(), " ")},
		{"prefix", web.GetMountPrefix()},
		{"turned off", strings.Join(web.GetDisabled(), " ")},
		{"origins", strings.TrimSpace(origins)},
		{"headers", strings.Join(web.GetIncludedHeaders(), " ")},
		{"embedder", store.GetIndex().GetEmbedder()},
		{"item ttl", durationOrBlank(store.GetDefaultTtl())},
		{"thread ttl", durationOrBlank(found.GetProject().GetThreadTtl())},
		{"thread trim", durationOrBlank(found.GetProject().GetThreadTrimAfter())},
	})
	return nil
}

func describeAuth(found *pb.GetProjectResponse) string {
	switch {
	case !found.GetProject().GetAuth():
		return "off"
	case found.GetAuthWorkers() == 0:
		return "on, and no worker has it, so users get 503"
	}
	return fmt.Sprintf("on; workers that have it: %d", found.GetAuthWorkers())
}

func durationOrBlank(d *durationpb.Duration) string {
	if d == nil {
		return ""
	}
	return d.AsDuration().String()
}

//nolint:lll // a struct tag cannot be broken
type projectResetCommand struct {
	TurnOffAuth bool `help:"Also stop guarding the namespace. Every user's threads are then open to whoever may call the API."`
}

func (c *projectResetCommand) Run(ctx context.Context, s *session) error {
	reset := s.mesh.ResetProject
	if c.TurnOffAuth {
		reset = s.mesh.TurnOffAuth
	}
	if err := reset(ctx); err != nil {
		return err
	}
	return new(projectShowCommand).Run(ctx, s)
}
