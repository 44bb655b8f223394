package reload

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// stamp tells one content of a file from another. It is zero for a file that is missing.
type stamp struct {
	// Modified is in nanoseconds since 1970.
	Modified int64
	Size     int64
}

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{Modified: info.ModTime().UnixNano(), Size: info.Size()}
}

// files are those that one worker has opened. What it has read is part of the project, whatever its name is. What it
// has written is not, or else a program that keeps a log or a draft would restart itself.
type files struct {
	folders *folders
	// outdated gets a value if a file changed before its folder was watched.
	outdated chan struct{}

	mu      sync.Mutex
	read    map[string]stamp
	written map[string]bool
}

func newFiles(folders *folders) *files {
	return &files{
		folders:  folders,
		outdated: make(chan struct{}, 1),
		read:     map[string]stamp{},
		written:  map[string]bool{},
	}
}

func (f *files) noteRead(path string, was stamp) {
	if !f.folders.isOpen() {
		return
	}
	f.mu.Lock()
	f.read[path] = was
	f.mu.Unlock()
	f.folders.watchFile(path)
	if stampOf(path) != was {
		select {
		case f.outdated <- struct{}{}:
		default:
		}
	}
}

func (f *files) noteWritten(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.written[path] = true
}

// changed lists the files that are no longer as the worker read them. It adds the touched modules that the worker has
// not read, since a project may look for its modules by itself.
func (f *files) changed(touchedModules []string) (paths []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for path, was := range f.read {
		if stampOf(path) != was {
			paths = append(paths, path)
		}
	}
	for _, path := range touchedModules {
		if _, wasRead := f.read[path]; !wasRead {
			paths = append(paths, path)
		}
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return f.written[path] })
	slices.Sort(paths)
	return slices.Compact(paths)
}

// forgetBytecode deletes what Python has compiled of these modules. Python would use it again if an edit has kept a
// file's size and the second of its time.
func forgetBytecode(paths []string) {
	for _, path := range paths {
		name, isModule := strings.CutSuffix(filepath.Base(path), ".py")
		if !isModule {
			continue
		}
		cache := filepath.Join(filepath.Dir(path), "__pycache__")
		entries, _ := os.ReadDir(cache) // there may be none
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), name+".") {
				_ = os.Remove(filepath.Join(cache, entry.Name())) // Python's own check remains
			}
		}
	}
}
