package middleware

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/stepmesh/stepmesh/agent"
	"github.com/stepmesh/stepmesh/agent/internal/filesearch"
	"github.com/stepmesh/stepmesh/tool"
)

// FileSearch gives the model glob_search and grep_search over a folder on the workers' disks. No
// path or link leads out of it, and files over 10 MiB are not read.
func FileSearch(root string) agent.Middleware {
	s := searcher{filesearch.Folder(root)}
	_, err := os.ReadDir(root)
	return agent.Middleware{Name: "FilesystemFileSearchMiddleware", Err: err, Tools: []*tool.Tool{
		tool.New("glob_search", "Find files by a pattern such as **/*.go. "+
			"Lists their paths, newest first.", timed(s.glob)),
		tool.New("grep_search", "Find the lines of files that match a regular expression (RE2 syntax).", timed(s.grep)),
	}}
}

type searcher struct{ folder filesearch.Folder }

func timed[In any](search func(context.Context, In) (string, error)) func(context.Context, In) (tool.Result, error) {
	return func(ctx context.Context, in In) (tool.Result, error) {
		limited, cancel := context.WithTimeoutCause(ctx, filesearch.TimeLimit, filesearch.ErrTooSlow)
		defer cancel()
		text, err := search(limited, in)
		if err != nil {
			return tool.Mistake("Error: %v", err), context.Cause(ctx)
		}
		return tool.Text(text), nil
	}
}

type foundFile struct {
	path string
	info fs.FileInfo
}

func (s searcher) find(ctx context.Context, dir, pattern string) (found []foundFile, err error) {
	dir, err = filesearch.Clean(dir)
	err = errors.Join(err, filesearch.CheckPattern(pattern))
	if err != nil {
		return nil, err
	}
	const recursive = true
	err = s.folder.Walk(ctx, dir, recursive, func(name string, info fs.FileInfo) {
		if filesearch.Match(pattern, dir, name) {
			found = append(found, foundFile{name, info})
		}
	})
	return found, err
}

func (s searcher) glob(ctx context.Context, in struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty" jsonschema:"The directory to search. The default is /."`
}) (string, error) {
	found, err := s.find(ctx, in.Path, in.Pattern)
	slices.SortStableFunc(found, func(a, b foundFile) int { return b.info.ModTime().Compare(a.info.ModTime()) })
	var paths []string
	for _, file := range found {
		paths = append(paths, file.path)
	}
	return filesearch.Cut(cmp.Or(strings.Join(paths, "\n"), "No files found")), err
}

func (s searcher) grep(ctx context.Context, in struct {
	Pattern    string `json:"pattern"`
	Path       string `json:"path,omitempty" jsonschema:"The directory to search. The default is /."`
	Include    string `json:"include,omitempty" jsonschema:"Search only the files that match this glob."`
	OutputMode string `json:"output_mode,omitempty" jsonschema:"files_with_matches (the default), content or count."`
}) (string, error) {
	pattern, err := regexp.Compile(in.Pattern)
	if err != nil {
		return "", err
	}
	const defaultMaxCount = 0
	grep, err := filesearch.NewGrep(in.OutputMode, defaultMaxCount, pattern.MatchString)
	if err != nil {
		return "", err
	}
	found, err := s.find(ctx, in.Path, cmp.Or(in.Include, "*"))
	for _, file := range found {
		content, unreadable := s.folder.Read(file.path)
		if ctx.Err() != nil {
			break
		}
		if unreadable != nil {
			continue
		}
		wantsMore := grep.Search(file.path, content)
		if !wantsMore {
			break
		}
	}
	return grep.String(), cmp.Or(err, context.Cause(ctx))
}
