package secretdir

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/stepmesh/stepmesh/internal/access/authfile"
)

var grants = []authfile.Entry{
	{Name: "admin", Role: authfile.Admin, Namespace: authfile.AllNamespaces},
	{Name: "coordinator", Role: authfile.Admin, Namespace: authfile.AllNamespaces},
	{Name: "monitor", Role: authfile.Monitor, Namespace: authfile.AllNamespaces},
	{Name: "worker", Role: authfile.Worker, Namespace: "default"},
	{Name: "client", Role: authfile.Client, Namespace: "default"},
}

// completeTokens leaves alone the tokens that `stepmesh tokens` has added. One whose file is
// missing is replaced, which revokes the old one.
func (d *Dir) completeTokens() error {
	var accepted authfile.File
	found, err := d.load(authFile)
	if found && err == nil {
		accepted, err = authfile.Read(d.file(authFile))
	}
	if err != nil {
		return err
	}
	fresh := map[string]string{}
	for _, grant := range grants {
		name := grant.Name + ".token"
		found, err := d.load(name)
		if err != nil {
			return err
		}
		if !found {
			fresh[name], grant.SHA256 = authfile.NewToken()
			hasSameName := func(old authfile.Entry) bool { return old.Name == grant.Name }
			accepted.Tokens = append(slices.DeleteFunc(accepted.Tokens, hasSameName), grant)
			continue
		}
		accepts := func(held authfile.Entry) bool { return inForce(held, d.contents[name]) }
		if !slices.ContainsFunc(accepted.Tokens, accepts) {
			return fmt.Errorf("the token in %s has expired, or is not in %s; delete it to get a new one",
				d.file(name), d.file(authFile))
		}
	}
	if len(fresh) > 0 {
		text, err := yaml.Marshal(accepted)
		if err != nil {
			return err
		}
		if err := d.save(authFile, string(text)); err != nil {
			return err
		}
	}
	for _, grant := range grants {
		if token := fresh[grant.Name+".token"]; token != "" {
			err = errors.Join(err, d.save(grant.Name+".token", token))
		}
	}
	return errors.Join(err, os.Chmod(d.file(authFile), 0o644))
}

func inForce(grant authfile.Entry, token string) bool {
	return grant.SHA256 == authfile.Hash(token) && (grant.Expires.IsZero() || grant.Expires.After(time.Now()))
}
