package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

//nolint:lll // a struct tag cannot be broken
type importCommand struct {
	Source       string `arg:"" help:"A file that export wrote, or - for standard input. Or LangGraph's threads: a PostgreSQL URL, a SQLite file, or a server's URL."`
	SkipExisting bool   `help:"Leave threads that exist as they are, instead of failing."`
	Restore      bool   `help:"Let pending tasks keep their idempotency keys, since the originals will not run again."`

	langGraphImport
}

func (c *importCommand) Run(ctx context.Context, s *session) error {
	if !isLangGraphSource(c.Source) {
		return c.importArchive(ctx, s)
	}
	if c.SkipExisting || c.Restore {
		return usagef("--skip-existing and --restore are for a file that export wrote")
	}
	return c.importFrom(ctx, s, c.Source)
}

func (c *importCommand) importArchive(ctx context.Context, s *session) error {
	source := s.stdin
	if c.Source != "-" {
		file, err := os.Open(c.Source)
		if err != nil {
			return usagef("%v", err)
		}
		defer file.Close()
		source = file
	}
	if c.hasFlags() {
		return usagef("%s is no SQLite database, and the flags that were given are for LangGraph's threads", c.Source)
	}
	archive, release, err := rereadable(source)
	if err != nil {
		return usagef("%v", err)
	}
	defer release()
	total, err := s.mesh.Import(ctx, archive, archive.Size(), client.ImportOptions{
		SkipExisting: c.SkipExisting,
		Restore:      c.Restore,
		Progress:     s.transferProgress("imported"),
	})
	switch {
	case err == nil:
		s.summarize(s.out, "Imported", total)
	case total.Done > 0:
		s.note("%d of %d threads are imported. Repeat the command with --skip-existing for the rest.",
			total.Done, total.Total)
	case client.Code(err) == fault.AlreadyExists:
		return fmt.Errorf("%w, so nothing was imported; --skip-existing imports the others", err)
	}
	return err
}

// rereadable lets an archive be checked before it is sent, by copying a pipe to a temporary file.
func rereadable(source io.Reader) (_ *io.SectionReader, release func(), err error) {
	if file, ok := source.(*os.File); ok {
		switch info, err := file.Stat(); {
		case err != nil:
			return nil, nil, err
		case info.IsDir():
			return nil, nil, fmt.Errorf("%s is a folder, not an archive", file.Name())
		case info.Mode().IsRegular():
			return io.NewSectionReader(file, 0, info.Size()), func() {}, nil
		}
	}
	spool, err := os.CreateTemp("", "stepmesh-import-*")
	if err != nil {
		return nil, nil, err
	}
	// Where an open file can be removed, nothing is left behind even if the process is killed.
	_ = os.Remove(spool.Name())
	release = func() {
		_ = spool.Close()
		_ = os.Remove(spool.Name())
	}
	size, err := io.Copy(spool, source)
	if err != nil {
		release()
		return nil, nil, err
	}
	return io.NewSectionReader(spool, 0, size), release, nil
}
