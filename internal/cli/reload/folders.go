package reload

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// mostInATree bounds the search of a project's folders, which may hold a data set.
const mostInATree = 2000

// folders watches the folders of a project's files. A watch on a file itself would be lost when an editor saves by
// renaming another over it. Until it is open, it does nothing.
type folders struct {
	root     string
	log      *slog.Logger
	watcher  *fsnotify.Watcher
	events   <-chan fsnotify.Event
	problems <-chan error
	warnOnce sync.Once
}

func (f *folders) open() (err error) {
	f.watcher, err = fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("the project's files cannot be watched, so give --no-reload: %w", err)
	}
	f.events = f.watcher.Events
	f.problems = f.watcher.Errors
	return nil
}

func (f *folders) isOpen() bool { return f.watcher != nil }

func (f *folders) close() {
	_ = f.watcher.Close() // nothing more is asked of it
}

func (f *folders) watch(folder string) {
	err := f.watcher.Add(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fsnotify.ErrClosed) {
		f.warnOnce.Do(func() { f.log.Warn("edits in a folder will be missed", "folder", folder, "error", err) })
	}
}

// watchFile covers the file that a link leads to, and the project's folders above the file, which may be replaced.
func (f *folders) watchFile(path string) {
	folder := filepath.Dir(path)
	f.watch(folder)
	for strings.HasPrefix(folder, f.root) && folder != f.root {
		folder = filepath.Dir(folder)
		f.watch(folder)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
		f.watch(filepath.Dir(target))
	}
}

// watchTree watches the folders below top that may hold the project's code, and lists their modules.
func (f *folders) watchTree(top string) (modules []string) {
	count := 0
	// A folder that cannot be read holds nothing that the worker could import.
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case isModule(path):
			modules = append(modules, path)
		case !entry.IsDir():
		case path != f.root && holdsNoCode(path):
			return filepath.SkipDir
		case count == mostInATree:
			return filepath.SkipAll
		default:
			count++
			f.watch(path)
		}
		return nil
	})
	return modules
}

// modulesAt lists the modules that an event concerns. With intoFolders, those of a new folder count.
func (f *folders) modulesAt(event fsnotify.Event, intoFolders bool) []string {
	switch {
	case event.Op == fsnotify.Chmod:
		return nil
	case isModule(event.Name):
		return []string{event.Name}
	case intoFolders && event.Has(fsnotify.Create):
		return f.watchTree(event.Name)
	}
	return nil
}

// isModule leaves out hidden files, such as an editor's locks.
func isModule(path string) bool {
	return filepath.Ext(path) == ".py" && !strings.HasPrefix(filepath.Base(path), ".")
}

func holdsNoCode(folder string) bool {
	name := filepath.Base(folder)
	if strings.HasPrefix(name, ".") || name == "__pycache__" || name == "node_modules" || name == "site-packages" {
		return true
	}
	_, err := os.Stat(filepath.Join(folder, "pyvenv.cfg"))
	return err == nil
}
