package deep

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/stepmesh/stepmesh/agent/internal/filesearch"
)

// Disk keeps files in a folder, which every worker of the agent must see. No path or link leads
// out of it.
func Disk(root string) Backend { return disk{filesearch.Folder(root)} }

type disk struct{ folder filesearch.Folder }

func (d disk) check() error {
	root, err := os.OpenRoot(string(d.folder))
	if err != nil {
		return fmt.Errorf("the disk backend's folder: %w", err)
	}
	return root.Close()
}

// resolve also follows a link to what does not exist yet. It need not be right about links that
// leave the folder or loop, since they cannot be opened.
func (d disk) resolve(name string) string {
	const maxLinks = 64
	resolved := "/"
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0 && links < maxLinks; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		if target, err := os.Readlink(filepath.Join(string(d.folder), next)); err != nil || next == "/" {
			resolved = next
		} else {
			links++
			rest = append(strings.Split(filepath.ToSlash(target), "/"), rest...)
		}
	}
	return resolved
}

func (d disk) Read(_ context.Context, name string) ([]byte, error) { return d.folder.Read(name) }

// Write renames a finished copy into place, so that a worker's death never leaves half a file.
func (d disk) Write(_ context.Context, name string, content []byte) error {
	return d.folder.Use(name, func(root *os.Root, local string) error {
		mode := fs.FileMode(0o666)
		old, err := root.Lstat(local)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !old.Mode().IsRegular():
			return fmt.Errorf("'%s' is a directory, a link or a device, and cannot be written", name)
		case old.Mode().Perm()&0o200 == 0:
			return fmt.Errorf("'%s' is read-only", name)
		default:
			mode = old.Mode().Perm()
		}
		if err := root.MkdirAll(path.Dir(local), 0o777); err != nil {
			return err
		}
		draft := path.Join(path.Dir(local), ".stepmesh-"+rand.Text())
		err = root.WriteFile(draft, content, mode)
		if err == nil {
			err = root.Rename(draft, local)
		}
		if err != nil {
			_ = root.Remove(draft)
		}
		return err
	})
}

func (d disk) Delete(_ context.Context, name string) error {
	return d.folder.Use(name, func(root *os.Root, local string) error {
		if _, err := root.Lstat(local); err != nil {
			return err
		}
		return root.RemoveAll(local)
	})
}

func (d disk) List(ctx context.Context, name string, recursive bool) (entries []Entry, err error) {
	err = d.folder.Walk(ctx, name, recursive, func(name string, info fs.FileInfo) {
		entries = append(entries, Entry{name, info.IsDir(), info.ModTime()})
	})
	return entries, err
}
