package deep

import (
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/stepmesh/stepmesh/agent/internal/filesearch"
)

// Backend holds files. Paths start with a slash and have no "..". A missing file gives an error
// that matches fs.ErrNotExist. The model is shown the text of any error.
type Backend interface {
	Read(ctx context.Context, path string) ([]byte, error)
	// Write creates or replaces a file, and the directories above it.
	Write(ctx context.Context, path string, content []byte) error
	// Delete removes a file, or a directory with all that is in it.
	Delete(ctx context.Context, path string) error
	// List returns the children of a directory, or with recursive all the files below it. A file
	// lists itself, and a missing path nothing.
	List(ctx context.Context, path string, recursive bool) ([]Entry, error)
}

// The values of List's argument recursive.
const (
	childrenOnly = false
	allBelow     = true
)

// Entry is a file or a directory in a listing.
type Entry struct {
	Path       string
	IsDir      bool
	ModifiedAt time.Time
}

// Sandbox is a Backend that also runs commands, and so gives the agent the tool `execute`.
type Sandbox interface {
	Backend
	// Execute runs a shell command until it ends or ctx does.
	Execute(ctx context.Context, command string) (output string, exitCode int, err error)
}

// File is a file as the state and the store hold it.
type File struct {
	Content string `json:"content"`
	// Encoding is "utf-8", which is the default, or "base64".
	Encoding   string    `json:"encoding,omitempty"`
	CreatedAt  time.Time `json:"created_at,omitzero"`
	ModifiedAt time.Time `json:"modified_at,omitzero"`
}

// newFile takes the place of old, which may be nil.
func newFile(content []byte, old *File) *File {
	now := time.Now().UTC()
	f := &File{string(content), "utf-8", now, now}
	if !utf8.Valid(content) {
		f.Content = base64.StdEncoding.EncodeToString(content)
		f.Encoding = "base64"
	}
	if old != nil {
		f.CreatedAt = old.CreatedAt
	}
	return f
}

func (f *File) bytes() ([]byte, error) {
	if f.Encoding == "base64" {
		return base64.StdEncoding.DecodeString(f.Content)
	}
	return []byte(f.Content), nil
}

// listFlat is List for files whose directories exist only in their paths.
func listFlat(files map[string]*File, dir string, recursive bool) []Entry {
	entries := map[string]Entry{}
	for name, file := range files {
		rest, below := filesearch.Below(dir, name)
		if !below && name != dir {
			continue
		}
		if _, deeper, nested := strings.Cut(rest, "/"); below && nested && !recursive {
			child := strings.TrimSuffix(name, "/"+deeper)
			entries[child+"/"] = Entry{Path: child, IsDir: true}
		} else {
			entries[name] = Entry{Path: name, ModifiedAt: file.ModifiedAt}
		}
	}
	return slices.Collect(maps.Values(entries))
}

// checkBackend finds the mistakes in a backend of this package.
func checkBackend(b Backend) error {
	if b == nil {
		return errors.New("a backend is nil")
	}
	if checked, ok := b.(interface{ check() error }); ok {
		return checked.check()
	}
	return nil
}
