package cli

import (
	"strings"

	"github.com/stepmesh/stepmesh/internal/access/secretdir"
)

//nolint:lll // a struct tag cannot be broken
type secretsCommand struct {
	Dir           string   `arg:"" help:"The folder that keeps them. What it already holds is used again."`
	KubeNamespace string   `default:"stepmesh" placeholder:"NAME" help:"The Kubernetes namespace. Default \"${default}\"."`
	Host          []string `placeholder:"NAME" help:"A further DNS name by which callers reach the mesh. Repeat for more."`
}

func (c *secretsCommand) Run(s *session) error {
	dir, err := secretdir.Complete(c.Dir, secretdir.Options{KubeNamespace: c.KubeNamespace, Hosts: c.Host})
	if err != nil {
		return usagef("%v", err)
	}
	if len(dir.Written) > 0 {
		s.note("Wrote in %s: %s", c.Dir, strings.Join(dir.Written, " "))
	}
	if printsToTerminal() && !s.JSON {
		s.note("The secrets are not shown here. " +
			"For Kubernetes, pipe this command to `kubectl apply --server-side -f -`.")
	} else {
		s.out.json(dir.Secrets())
	}
	return nil
}
