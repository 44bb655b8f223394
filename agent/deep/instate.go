package deep

import (
	"context"
	"io/fs"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/filesearch"
)

// Files is the key of the files in the state, by path. Writing nil deletes a file.
var Files = agent.Key[map[string]*File]{Name: "files", Reducer: "merge"}

// InState keeps files in the key [Files], so they last as long as the thread, and fork with it.
func InState() Backend { return inState{} }

type inState struct{}

// snapshot is the state's files by their clean paths.
type snapshot struct {
	files map[string]*File
	// keys has the paths as the state spells them, which for a client's files may be unclean.
	keys map[string]string
}

type snapshotKey struct{}

// withSnapshot makes the state's files be decoded once, for any number of reads on one goroutine.
func withSnapshot(ctx context.Context) context.Context {
	return context.WithValue(ctx, snapshotKey{}, &snapshot{})
}

func snapshotOf(ctx context.Context) (*snapshot, error) {
	s, shared := ctx.Value(snapshotKey{}).(*snapshot)
	if !shared {
		s = &snapshot{}
	}
	if s.files != nil {
		return s, nil
	}
	stored, err := Files.Get(ctx)
	if err != nil {
		return nil, err
	}
	s.files = map[string]*File{}
	s.keys = map[string]string{}
	for key, file := range stored {
		if name, err := filesearch.Clean(key); err == nil && file != nil && (name == key || stored[name] == nil) {
			s.files[name] = file
			s.keys[name] = key
		}
	}
	return s, nil
}

func (inState) Read(ctx context.Context, name string) ([]byte, error) {
	s, err := snapshotOf(ctx)
	if err != nil {
		return nil, err
	}
	if s.files[name] == nil {
		return nil, fs.ErrNotExist
	}
	return s.files[name].bytes()
}

func (inState) Write(ctx context.Context, name string, content []byte) error {
	s, err := snapshotOf(ctx)
	if err != nil {
		return err
	}
	s.files[name] = newFile(content, s.files[name])
	if s.keys[name] == "" {
		s.keys[name] = name
	}
	return agent.Write(ctx, Files.Set(map[string]*File{s.keys[name]: s.files[name]}))
}

func (inState) Delete(ctx context.Context, name string) error {
	s, err := snapshotOf(ctx)
	if err != nil {
		return err
	}
	gone := map[string]*File{}
	for _, entry := range listFlat(s.files, name, allBelow) {
		gone[s.keys[entry.Path]] = nil
		delete(s.files, entry.Path)
	}
	if len(gone) == 0 {
		return fs.ErrNotExist
	}
	return agent.Write(ctx, Files.Set(gone))
}

func (inState) List(ctx context.Context, name string, recursive bool) ([]Entry, error) {
	s, err := snapshotOf(ctx)
	if err != nil {
		return nil, err
	}
	return listFlat(s.files, name, recursive), nil
}
