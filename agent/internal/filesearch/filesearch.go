// Package filesearch has what the file tools of agents share: paths, patterns, and reading a
// folder without leaving it.
package filesearch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// MaxFileBytes is the size of the largest file that is read.
	MaxFileBytes = 10 << 20
	// TimeLimit bounds a search.
	TimeLimit = 10 * time.Second

	maxPathBytes = 1024
	// maxAlternatives bounds the work of a pattern, whose braces multiply.
	maxAlternatives = 1024
)

// ErrTooSlow ends a search that passes the [TimeLimit].
var ErrTooSlow = errors.New("the search took too long; give it a narrower path")

var driveLetter = regexp.MustCompile(`^[A-Za-z]:(/|$)`)

// Clean returns a path that starts with a slash and does not end in one, unless it is the root.
func Clean(name string) (string, error) {
	slashed := strings.ReplaceAll(name, `\`, "/")
	goesUp := slices.Contains(strings.Split(slashed, "/"), "..")
	switch {
	case len(name) > maxPathBytes || strings.ContainsFunc(name, unicode.IsControl):
		return "", fmt.Errorf("a path has at most %d bytes, and no control characters", maxPathBytes)
	case goesUp || strings.HasPrefix(name, "~") || driveLetter.MatchString(slashed):
		return "", fmt.Errorf("the path '%s' is not allowed; start at / and use no '..', '~' or drive letter", name)
	}
	return path.Clean("/" + slashed), nil
}

// Below returns what follows a directory in a path, if the path is below it. Both are clean.
func Below(dir, name string) (string, bool) {
	rest, below := strings.CutPrefix(name, strings.TrimSuffix(dir, "/")+"/")
	return rest, below && rest != ""
}

// CheckPattern refuses a glob that is malformed or too costly.
func CheckPattern(pattern string) error {
	alternatives := 1
	for _, group := range strings.Split(pattern, "{")[1:] {
		choices := max(strings.Count(group, ",")+1, 2)
		alternatives *= choices
		if alternatives > maxAlternatives {
			break
		}
	}
	if len(pattern) > maxPathBytes || alternatives > maxAlternatives {
		return fmt.Errorf("a pattern has at most %d bytes and %d alternatives", maxPathBytes, maxAlternatives)
	}
	if !doublestar.ValidatePattern(pattern) {
		return fmt.Errorf("the pattern '%s' is malformed", pattern)
	}
	return nil
}

// Match reports whether a checked pattern matches a file in a search of dir. A pattern without
// a slash matches names at any depth. Only a part that spells out the dot matches a dot file.
func Match(pattern, dir, name string) bool {
	relative, below := Below(dir, name)
	if !below {
		return doublestar.MatchUnvalidated(path.Base(pattern), path.Base(name)) // the search is of this one file
	}
	if strings.HasPrefix(pattern, "/") {
		if inside, found := Below(dir, pattern); found {
			pattern = inside
		}
	} else if !strings.Contains(pattern, "/") {
		pattern = "**/" + pattern
	}
	pattern = strings.TrimPrefix(strings.TrimPrefix(pattern, "./"), "/")
	for part := range strings.SplitSeq(relative, "/") {
		spellsOut := func(own string) bool {
			return spellsDot.MatchString(own) && doublestar.MatchUnvalidated(own, part)
		}
		if strings.HasPrefix(part, ".") && !slices.ContainsFunc(strings.Split(pattern, "/"), spellsOut) {
			return false
		}
	}
	return doublestar.MatchUnvalidated(pattern, relative)
}

var spellsDot = regexp.MustCompile(`^(\{([^}]*,)?)?\.`)

// Folder is a directory on disk, whose files have clean paths. No path or link leads out of it.
type Folder string

// Use calls f with the opened folder, and the path as the folder knows it.
func (d Folder) Use(name string, f func(root *os.Root, local string) error) error {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		//nolint:errorlint // It must not pass for a missing file.
		return fmt.Errorf("the folder cannot be opened on this worker: %v", errors.Unwrap(err))
	}
	defer root.Close()
	return f(root, path.Join(".", name))
}

// Read returns a regular file that is within the size limit.
func (d Folder) Read(name string) (content []byte, err error) {
	err = d.Use(name, func(root *os.Root, local string) error {
		info, err := root.Stat(local)
		switch {
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			return fmt.Errorf("'%s' is not a regular file", name)
		case info.Size() > MaxFileBytes:
			return fmt.Errorf("'%s' is larger than the limit of %d bytes", name, MaxFileBytes)
		}
		content, err = root.ReadFile(local)
		return err
	})
	return content, err
}

// Walk visits the children of dir, or with deep all the files at or below it. It passes over what
// it cannot read, and does not descend through links.
func (d Folder) Walk(ctx context.Context, dir string, deep bool, visit func(name string, info fs.FileInfo)) error {
	return d.Use(dir, func(root *os.Root, start string) error {
		return fs.WalkDir(root.FS(), start, func(local string, entry fs.DirEntry, err error) error {
			if local == start && err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if err != nil || entry.IsDir() && (deep || local == start) {
				return context.Cause(ctx)
			}
			if info, err := root.Stat(local); err == nil && (info.Mode().IsRegular() || info.IsDir() && !deep) {
				visit("/"+local, info)
			}
			if entry.IsDir() {
				return fs.SkipDir
			}
			return context.Cause(ctx)
		})
	})
}
