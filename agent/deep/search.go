package deep

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/agent/internal/filesearch"
)

type directoryArg struct {
	Path string `json:"path,omitempty" jsonschema:"The directory. The default is /."`
}

// list gives what is not denied, in order. A denied directory may still hold files that are allowed.
func (w workspace) list(ctx context.Context, given string, recursive bool) (dir string, entries []Entry, err error) {
	dir, err = filesearch.Clean(given)
	if err != nil {
		return "", nil, err
	}
	entries, err = w.backend.List(ctx, dir, recursive)
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return w.effect(Read, e.Path) == Deny })
	if len(entries) == 0 && w.effect(Read, dir) == Deny {
		return "", nil, denied(dir)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return dir, entries, err
}

func (w workspace) find(ctx context.Context, given, pattern string) (dir string, entries []Entry, err error) {
	if err := filesearch.CheckPattern(pattern); err != nil {
		return "", nil, err
	}
	dir, entries, err = w.list(ctx, given, allBelow)
	entries = slices.DeleteFunc(entries, func(e Entry) bool {
		return ctx.Err() != nil || !filesearch.Match(pattern, dir, e.Path)
	})
	return dir, entries, cmp.Or(context.Cause(ctx), err)
}

func listing(entries []Entry) string {
	if len(entries) == 0 {
		return "No files found"
	}
	var paths []string
	for _, e := range entries {
		if e.IsDir {
			e.Path += "/"
		}
		paths = append(paths, "'"+e.Path+"'")
	}
	return filesearch.Cut("[" + strings.Join(paths, ", ") + "]")
}

func (w workspace) ls(ctx context.Context, in directoryArg) (string, error) {
	_, entries, err := w.list(ctx, in.Path, childrenOnly)
	return listing(entries), err
}

func (w workspace) glob(ctx context.Context, in struct {
	Pattern string `json:"pattern"`
	directoryArg
}) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, filesearch.TimeLimit, filesearch.ErrTooSlow)
	defer cancel()
	_, entries, err := w.find(ctx, in.Path, in.Pattern)
	slices.SortStableFunc(entries, func(a, b Entry) int { return b.ModifiedAt.Compare(a.ModifiedAt) })
	return listing(entries), err
}

func (w workspace) grep(ctx context.Context, in struct {
	Pattern string `json:"pattern" jsonschema:"The text to find in a line."`
	directoryArg
	Glob       string `json:"glob,omitempty" jsonschema:"Search only the files that match this pattern."`
	OutputMode string `json:"output_mode,omitempty" jsonschema:"files_with_matches (the default), content or count."`
	MaxCount   int    `json:"max_count,omitempty" jsonschema:"The most matches. The default is 1000."`
}) (string, error) {
	if in.Pattern == "" {
		return "", errors.New("the pattern is empty")
	}
	grep, err := filesearch.NewGrep(in.OutputMode, in.MaxCount, func(line string) bool {
		return strings.Contains(line, in.Pattern)
	})
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, filesearch.TimeLimit, filesearch.ErrTooSlow)
	defer cancel()
	dir, entries, err := w.find(ctx, in.Path, cmp.Or(in.Glob, "*"))
	approved := w.effect(Read, dir) == Interrupt
	for _, e := range entries {
		if w.effect(Read, e.Path) == Interrupt && !approved {
			continue
		}
		content, unreadable := w.backend.Read(ctx, e.Path)
		if ctx.Err() != nil {
			break
		}
		if unreadable != nil {
			continue
		}
		wantsMore := grep.Search(e.Path, content)
		if !wantsMore {
			break
		}
	}
	return grep.String(), cmp.Or(err, context.Cause(ctx))
}
