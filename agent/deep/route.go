package deep

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/agent/internal/filesearch"
)

// Route gives directories to other backends, each of which sees its own as the root. The longest
// prefix wins, and the rest goes to fallback. It is a [Sandbox] if fallback is.
func Route(fallback Backend, directories map[string]Backend) Backend {
	r := &routed{mounts: map[string]Backend{"/": fallback}, problem: checkBackend(fallback)}
	for prefix, backend := range directories {
		dir, err := filesearch.Clean(prefix)
		if _, taken := r.mounts[dir]; taken {
			err = fmt.Errorf("the route %q is the root, or is given twice", prefix)
		}
		r.mounts[dir] = backend
		r.problem = errors.Join(r.problem, err, checkBackend(backend))
	}
	if sandbox, ok := fallback.(Sandbox); ok {
		return routedSandbox{r, sandbox}
	}
	return r
}

type routed struct {
	mounts  map[string]Backend
	problem error
}

type routedSandbox struct {
	*routed
	sandbox Sandbox
}

func (r routedSandbox) Execute(ctx context.Context, command string) (string, int, error) {
	return r.sandbox.Execute(ctx, command)
}

func (r *routed) check() error { return r.problem }

// find returns the directory of the backend that holds a path, and the path inside it.
func (r *routed) find(name string) (mount, inner string) {
	for mount = path.Join("/", name); mount != "/" && r.mounts[mount] == nil; {
		mount = path.Dir(mount)
	}
	return mount, path.Join("/", strings.TrimPrefix(name, mount))
}

func (r *routed) resolve(name string) string {
	mount, inner := r.find(name)
	if target := resolveIn(r.mounts[mount], inner); target != "" {
		return path.Join(mount, target)
	}
	return ""
}

func (r *routed) Read(ctx context.Context, name string) ([]byte, error) {
	mount, inner := r.find(name)
	return r.mounts[mount].Read(ctx, inner)
}

func (r *routed) Write(ctx context.Context, name string, content []byte) error {
	mount, inner := r.find(name)
	if inner == "/" {
		return fmt.Errorf("'%s' is a directory", name)
	}
	return r.mounts[mount].Write(ctx, inner, content)
}

func (r *routed) Delete(ctx context.Context, name string) error {
	for mount := range r.mounts {
		if _, below := filesearch.Below(name, mount); below || mount == name {
			return fmt.Errorf("'%s' is a fixed directory; delete what is in it instead", mount)
		}
	}
	mount, inner := r.find(name)
	return r.mounts[mount].Delete(ctx, inner)
}

func (r *routed) List(ctx context.Context, name string, recursive bool) ([]Entry, error) {
	mount, inner := r.find(name)
	entries, err := r.listIn(ctx, mount, inner, recursive)
	for mount := range r.mounts {
		rest, below := filesearch.Below(name, mount)
		if below && recursive {
			more, failure := r.listIn(ctx, mount, "/", allBelow)
			entries = append(entries, more...)
			err = errors.Join(err, failure)
		} else if below {
			first, _, _ := strings.Cut(rest, "/")
			child := path.Join(name, first)
			entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Path == child })
			entries = append(entries, Entry{Path: child, IsDir: true})
		}
	}
	return entries, err
}

// listIn leaves out what a longer route hides.
func (r *routed) listIn(ctx context.Context, mount, inner string, recursive bool) (entries []Entry, err error) {
	found, err := r.mounts[mount].List(ctx, inner, recursive)
	for _, entry := range found {
		entry.Path = path.Join(mount, entry.Path)
		if owner, _ := r.find(entry.Path); owner == mount {
			entries = append(entries, entry)
		}
	}
	return entries, err
}
