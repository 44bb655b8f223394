package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

//nolint:lll // a struct tag cannot be broken
type exportCommand struct {
	File    string   `arg:"" help:"The file to write, or - for standard output."`
	Threads []string `arg:"" name:"thread" optional:"" help:"The threads' ids. Default all that match the flags."`
	threadFilterFlags
	SkipBusy    bool `help:"Leave out busy threads, instead of failing."`
	ThreadsOnly bool `help:"Leave out the long-term store, assistants, tools, schedules and limits, as picking threads does."`
	Secrets     bool `help:"Keep the config, context, user and webhook of runs and schedules, which may hold keys. It needs an admin. Without it, a schedule that has any of them is exported paused."`
}

func (c *exportCommand) Run(ctx context.Context, s *session) error {
	threads, err := c.pick(ctx, s)
	if err != nil {
		return err
	}
	// A thread that was found by searching may have expired since.
	options := client.ExportOptions{
		SkipBusy:    c.SkipBusy,
		SkipMissing: len(c.Threads) == 0,
		Shared:      !c.ThreadsOnly && len(c.Threads) == 0 && c.threadFilterFlags == (threadFilterFlags{}),
		Secrets:     c.Secrets,
		Progress:    s.transferProgress("exported"),
	}
	var total client.Transfer
	export := func(w io.Writer) (err error) {
		total, err = s.mesh.Export(ctx, w, threads, options)
		return err
	}
	summary := s.out
	if c.File == "-" {
		summary = s.notes
		err = export(s.out.w)
	} else {
		err = replaceFile(c.File, export)
	}
	if client.Code(err) == fault.ThreadBusy {
		return fmt.Errorf("%w; --skip-busy exports the others", err)
	}
	if err == nil {
		s.summarize(summary, "Exported", total)
	}
	return err
}

func (c *exportCommand) pick(ctx context.Context, s *session) ([]string, error) {
	if len(c.Threads) > 0 {
		if c.threadFilterFlags != (threadFilterFlags{}) {
			return nil, usagef("pick threads by id or by --status, --graph, --version and --metadata, not both")
		}
		return c.Threads, nil
	}
	filter, err := c.filter(s)
	if err != nil {
		return nil, err
	}
	var ids []string
	for thread, err := range s.mesh.Threads(ctx, filter) {
		if err != nil {
			return nil, err
		}
		ids = append(ids, thread.GetId())
	}
	return ids, nil
}

// replaceFile leaves path as it was unless write succeeds and its bytes reach the disk.
func replaceFile(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return usagef("%s is not a regular file; use - to write to standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".stepmesh-export-*")
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return usagef("cannot write %s: %v", path, failed.Err)
	} else if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	err = write(file)
	if err == nil {
		err = file.Sync()
	}
	closeErr := file.Close()
	if err := errors.Join(err, closeErr); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// transferProgress prints each skipped thread, and the count so far about once a second.
func (s *session) transferProgress(verb string) func(client.Transfer) {
	var shown time.Time
	return func(t client.Transfer) {
		switch {
		case t.SkippedBecause != nil:
			s.note("skipped: %v", t.SkippedBecause)
		case time.Since(shown) >= time.Second:
			shown = time.Now()
			s.note("%s %d of %d threads, %s", verb, t.Done, t.Total, humanize.IBytes(t.Bytes))
		}
	}
}

func (s *session) summarize(to *screen, verb string, t client.Transfer) {
	if s.JSON {
		to.json(map[string]any{
			"threads": t.Done, "skipped": t.Skipped, "bytes": t.Bytes,
			"shared": t.Shared, "shared_skipped": t.SharedSkipped,
		})
		return
	}
	to.line("%s %d of %d threads (%s), and skipped %d.", verb, t.Done, t.Total, humanize.IBytes(t.Bytes), t.Skipped)
	if t.Shared > 0 {
		to.line("%s %d graphs, tools, assistants, items, schedules and limits.", verb, t.Shared)
	}
	if t.SharedSkipped > 0 {
		to.line(
			"Skipped %d graphs, tools, assistants, items, schedules and limits whose names are taken.",
			t.SharedSkipped,
		)
	}
}
