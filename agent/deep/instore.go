package deep

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/stepmesh/stepmesh/store"
)

// InStore keeps files in the long-term store under a path, so that threads share them.
func InStore(path ...string) Backend {
	return InStoreAt(func(context.Context) ([]string, error) { return path, nil })
}

// InStoreAt is [InStore] with a path that depends on the run, such as one for each user.
func InStoreAt(path func(ctx context.Context) ([]string, error)) Backend { return inStore{path} }

type inStore struct {
	path func(context.Context) ([]string, error)
}

func (s inStore) check() error {
	if s.path == nil {
		return errors.New("the function of InStoreAt is nil")
	}
	return nil
}

// get gives a nil file if there is none.
func (s inStore) get(ctx context.Context, name string) (path []string, file *File, err error) {
	path, err = s.path(ctx)
	if err == nil {
		_, err = store.From(ctx).Get(ctx, path, name, &file)
	}
	return path, file, err
}

func (s inStore) Read(ctx context.Context, name string) ([]byte, error) {
	_, file, err := s.get(ctx, name)
	if err != nil {
		return nil, err
	}
	if file == nil {
		return nil, fs.ErrNotExist
	}
	return file.bytes()
}

func (s inStore) Write(ctx context.Context, name string, content []byte) error {
	path, old, err := s.get(ctx, name)
	if err != nil {
		return err
	}
	const defaultLifetime = 0
	return store.From(ctx).Put(ctx, path, name, newFile(content, old), defaultLifetime)
}

func (s inStore) Delete(ctx context.Context, name string) error {
	path, err := s.path(ctx)
	if err != nil {
		return err
	}
	entries, err := s.List(ctx, name, allBelow)
	if err == nil && len(entries) == 0 {
		return fs.ErrNotExist
	}
	for _, entry := range entries {
		if err := store.From(ctx).Delete(ctx, path, entry.Path); err != nil {
			return err
		}
	}
	return err
}

func (s inStore) List(ctx context.Context, name string, recursive bool) ([]Entry, error) {
	path, err := s.path(ctx)
	if err != nil {
		return nil, err
	}
	files := map[string]*File{}
	for item, err := range store.From(ctx).Search(ctx, path, nil) {
		if err != nil {
			return nil, err
		}
		// The search also finds the items of longer paths, which may be another user's.
		if slices.Equal(item.Path, path) && json.Unmarshal(item.Value, new(File)) == nil {
			files[item.Key] = &File{ModifiedAt: item.UpdatedAt}
		}
	}
	return listFlat(files, name, recursive), nil
}
