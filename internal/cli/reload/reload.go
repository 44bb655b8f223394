// Package reload keeps one Python worker serving a LangGraph project, and replaces it whenever a file of the
// project is saved. The worker's side is the module stepmesh._dev.
//
// The old worker stops before the new one loads the project. So no run starts on code that has been edited away,
// and a project may hold a port or a locked file. Runs that arrive in between wait in the mesh.
package reload

import (
	"context"
	"io"
	"log/slog"
	"path/filepath"
	"time"
)

const (
	// settleFor lets an editor finish a save, and makes one reload of several files that are saved together.
	settleFor = 150 * time.Millisecond
	// restartAfter keeps a worker that crashes at once from using a whole processor.
	restartAfter = time.Second
)

// Config describes the worker.
type Config struct {
	// Python is the interpreter, and Project the absolute path of the langgraph.json.
	Python, Project string
	// Flags are those of stepmesh._dev, and Env is the worker's whole environment.
	Flags, Env []string
	// Watch is false if saved files are to change nothing.
	Watch bool
	// Output gets all that the worker prints.
	Output   io.Writer
	Log      *slog.Logger
	Observer Observer
}

// Observer is told what becomes of each worker. Its methods are called one at a time.
type Observer interface {
	// Loaded says that a worker serves these graphs.
	Loaded(graphs []string)
	// NotLoaded says that a worker ended before it served.
	NotLoaded(cause error)
	// Crashed says that a worker ended while it served. Another is about to start.
	Crashed(cause error)
	// Changed says that the worker is about to be replaced because of these files.
	Changed(paths []string)
}

type supervisor struct {
	Config
	folders *folders
}

// Serve returns when ctx ends, and leaves no process behind. Unless it watches, it also returns with the cause when
// the project does not load.
func Serve(ctx context.Context, config Config) error {
	s := supervisor{Config: config, folders: &folders{root: filepath.Dir(config.Project), log: config.Log}}
	if config.Watch {
		if err := s.folders.open(); err != nil {
			return err
		}
		defer s.folders.close()
	}
	current := startWorker(config, s.folders)
	for {
		current.load()
		changed, err := s.attend(ctx, current)
		if err != nil || ctx.Err() != nil {
			current.stop()
			return err
		}
		// It imports its libraries while the old one drains.
		next := startWorker(config, s.folders)
		current.stop()
		forgetBytecode(changed)
		current = next
	}
}

// attend returns when the worker is to be replaced, or when ctx ends.
func (s *supervisor) attend(ctx context.Context, w *worker) (changed []string, err error) {
	var settled, restart <-chan time.Time
	var touched []string
	look := func() {
		if settled == nil {
			settled = time.After(settleFor)
		}
	}
	served := false
	for {
		select {
		case <-ctx.Done():
			return nil, nil
		case <-restart:
			return nil, nil
		case graphs := <-w.loaded:
			served = true
			s.Observer.Loaded(graphs)
		case cause := <-w.failed:
			w.stop()
			switch {
			case served:
				s.Observer.Crashed(cause)
				restart = time.After(restartAfter)
			case s.Watch:
				// The mend may be a module that the worker never came to read.
				s.folders.watchTree(s.folders.root)
				s.Observer.NotLoaded(cause)
			default:
				return nil, cause
			}
		case event := <-s.folders.events:
			touched = append(touched, s.folders.modulesAt(event, !served)...)
			look()
		case problem := <-s.folders.problems:
			s.Log.Warn("some changes to the project's files may be missed", "error", problem)
			look()
		case <-w.files.outdated:
			look()
		case <-settled:
			changed = w.files.changed(touched)
			if len(changed) > 0 {
				s.Observer.Changed(changed)
				return changed, nil
			}
			settled = nil
			touched = nil
		}
	}
}
