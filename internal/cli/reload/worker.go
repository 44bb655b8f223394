package reload

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// stopWithin covers the worker's drain, and the end of the project's lifespan.
const stopWithin = 15 * time.Second

// ErrNoLibrary is the cause when Python ends before the library has said a word.
var ErrNoLibrary = errors.New("it cannot run Stepmesh's library")

// report is one line of the worker's standard output. It has one of Started, Read, Wrote and Graphs.
type report struct {
	Started bool
	Read    string
	stamp
	Wrote  string
	Graphs []string
}

// worker is one Python process. A line on its standard input has it load the project, and the input's end stops it.
type worker struct {
	files *files
	// loaded gives the graphs, and after that failed gives the cause of the process's end.
	loaded chan []string
	failed chan error

	input    io.WriteCloser
	family   *family
	serving  atomic.Bool
	exited   chan struct{}
	stopping chan struct{}
	stopOnce sync.Once
}

// startWorker gives a worker that has failed if the process cannot start.
func startWorker(config Config, folders *folders) *worker {
	w := &worker{
		files:    newFiles(folders),
		loaded:   make(chan []string),
		failed:   make(chan error, 1),
		exited:   make(chan struct{}),
		stopping: make(chan struct{}),
	}
	if err := w.start(config); err != nil {
		w.failed <- err
	}
	return w
}

func (w *worker) start(config Config) (err error) {
	args := slices.Concat([]string{"-u", "-m", "stepmesh._dev"}, config.Flags, []string{config.Project})
	reports, reporting := io.Pipe()
	cmd := exec.Command(config.Python, args...)
	cmd.Env = config.Env
	cmd.Stdout = reporting
	cmd.Stderr = config.Output
	// A process that the project has forked may hold the output open.
	cmd.WaitDelay = 200 * time.Millisecond
	w.input, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	w.family, err = startFamily(cmd)
	if err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait() // its state says more
		close(w.exited)
		_ = reporting.Close()
	}()
	go func() {
		started := w.listen(reports)
		<-w.exited
		if started {
			w.failed <- fmt.Errorf("its worker has ended (%v)", cmd.ProcessState)
		} else {
			w.failed <- ErrNoLibrary
		}
	}()
	return nil
}

// listen takes reports until the process has ended, and says whether there were any.
func (w *worker) listen(reports io.Reader) (started bool) {
	lines := bufio.NewReader(reports)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return started
		}
		var r report
		if err := json.Unmarshal(line, &r); err != nil {
			continue // something has printed while Python was starting
		}
		switch {
		case r.Started:
			started = true
		case r.Read != "":
			w.files.noteRead(r.Read, r.stamp)
		case r.Wrote != "":
			w.files.noteWritten(r.Wrote)
		case r.Graphs != nil:
			w.serving.Store(true)
			select {
			case w.loaded <- r.Graphs:
			case <-w.stopping:
			}
		}
	}
}

func (w *worker) load() {
	if w.family != nil {
		_, _ = io.WriteString(w.input, "\n") // failed tells of a process that has ended
	}
}

// stop lets a worker that serves drain, and then kills whatever is left of it and of its children.
func (w *worker) stop() {
	if w.family == nil {
		return
	}
	w.stopOnce.Do(func() {
		close(w.stopping)
		if w.serving.Load() {
			_ = w.input.Close() // it fails only if the process has ended
			select {
			case <-w.exited:
			case <-time.After(stopWithin):
			}
		}
		w.family.kill()
		<-w.exited
	})
}
