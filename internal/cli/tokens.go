package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/google/renameio/v2/maybe"
	"go.yaml.in/yaml/v3"

	"github.com/stepmesh/stepmesh/internal/access/authfile"
)

//nolint:lll // a struct tag cannot be broken
type tokensCommand struct {
	List   tokensListCommand   `cmd:"" default:"withargs" help:"List an auth file's tokens. This is the default."`
	Create tokensCreateCommand `cmd:"" help:"Add a token for --namespace to an auth file, and print it. The file keeps only its hash."`
	Revoke tokensRevokeCommand `cmd:"" help:"Remove a token from an auth file."`
}

type authFileArg struct {
	File string `arg:"" help:"The file that services read with --auth-file."`
}

func (a authFileArg) read() (authfile.File, error) {
	content, err := authfile.Read(a.File)
	if err != nil {
		return content, usagef("%v", err)
	}
	return content, nil
}

// write replaces the file in one step, since services may be reading it.
func (a authFileArg) write(content authfile.File) error {
	text, err := yaml.Marshal(content)
	if err != nil {
		return err
	}
	return maybe.WriteFile(a.File, text, 0o600)
}

type tokensListCommand struct{ authFileArg }

func (c *tokensListCommand) Run(s *session) error {
	content, err := c.read()
	rows := [][]string{{"NAME", "ROLE", "NAMESPACE", "EXPIRES"}}
	for _, grant := range content.Tokens {
		expires := "never"
		if !grant.Expires.IsZero() {
			expires = grant.Expires.Format(time.RFC3339)
		}
		rows = append(rows, []string{grant.Name, grant.Role, grant.Namespace, expires})
		if s.JSON && err == nil {
			s.out.json(grant)
		}
	}
	if !s.JSON && err == nil {
		s.out.table(rows)
	}
	return err
}

//nolint:lll // a struct tag cannot be broken
type tokensCreateCommand struct {
	authFileArg
	Name    string        `arg:"" help:"A name for the token, to revoke it by."`
	Role    string        `required:"" enum:"monitor,reader,client,worker,admin" placeholder:"ROLE" help:"monitor, reader, client, worker or admin."`
	Expires time.Duration `placeholder:"TIME" help:"How long it lasts, such as 720h. Default for ever."`
}

func (c *tokensCreateCommand) Run(s *session) error {
	var content authfile.File
	info, err := os.Stat(c.File)
	isNew := errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0
	if !isNew {
		content, err = c.read()
		if err != nil {
			return err
		}
	}
	token, hash := authfile.NewToken()
	namespace := cmp.Or(s.Namespace, defaultNamespace)
	grant := authfile.Entry{Name: c.Name, Role: c.Role, Namespace: namespace, SHA256: hash}
	if c.Expires < 0 {
		return usagef("--expires must not be negative")
	} else if c.Expires > 0 {
		grant.Expires = time.Now().Add(c.Expires).UTC().Round(time.Second)
	}
	if _, err := grant.Check(); err != nil {
		return usagef("%v", err)
	}
	if slices.ContainsFunc(content.Tokens, func(other authfile.Entry) bool { return other.Name == c.Name }) {
		return usagef(
			"%s has a token named %q; give the new one another name, and revoke the old one once it is out of use",
			c.File, c.Name)
	}
	content.Tokens = append(content.Tokens, grant)
	if err := c.write(content); err != nil {
		return err
	}
	s.confirm(map[string]string{"name": c.Name, "token": token}, "%s", token)
	return nil
}

type tokensRevokeCommand struct {
	authFileArg
	Name string `arg:"" help:"The token's name."`
}

func (c *tokensRevokeCommand) Run(s *session) error {
	content, err := c.read()
	if err != nil {
		return err
	}
	position := slices.IndexFunc(content.Tokens, func(grant authfile.Entry) bool { return grant.Name == c.Name })
	if position < 0 {
		return notFoundf("%s has no token named %q", c.File, c.Name)
	}
	content.Tokens = slices.Delete(content.Tokens, position, position+1)
	if err := c.write(content); err != nil {
		return err
	}
	s.confirm(map[string]string{"revoked": c.Name}, "Token %q is revoked wherever this file is in use.", c.Name)
	return nil
}
