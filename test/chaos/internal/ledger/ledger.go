// Package ledger records what nodes do, outside the mesh: one append-only file for each worker
// process. An entry is a single write, so it outlives a SIGKILL.
package ledger

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// Outcome is how an execution ended.
type Outcome string

// An execution whose process died has no outcome.
const (
	Done   Outcome = "done"
	Asked  Outcome = "asked"
	Slept  Outcome = "slept"
	Failed Outcome = "failed"
)

// Execution is one start of a task.
type Execution struct {
	Thread, Run, Task, Node string
	// NS and Step say which superstep the task belongs to.
	NS      string `json:",omitempty"`
	Step    int
	Attempt int
	PID     int
	Python  bool `json:",omitempty"`
	// Build is that of a Go worker. One of the released commit has none.
	Build   string `json:",omitempty"`
	Started time.Time
	// Ended is zero if there is no outcome, or a worker of the released commit has written it.
	Ended   time.Time `json:",omitzero"`
	Outcome Outcome   `json:",omitempty"`
}

// IsOfRelease reports whether a Go worker of the released commit ran it.
func (e Execution) IsOfRelease() bool { return !e.Python && e.Build == "" }

// Handout says that the mesh had handed out a task's result by some time, and so had stored it.
type Handout struct {
	Thread, Task string
	At           time.Time
}

type entry struct {
	// Serial pairs an outcome with its start.
	Serial  uint64     `json:",omitempty"`
	Start   *Execution `json:",omitempty"`
	Outcome Outcome    `json:",omitempty"`
	Ended   time.Time  `json:",omitzero"`
	// Handout has the key that the released commit's workers write.
	Handout *Handout `json:"Receipt,omitempty"`
}

// Writer is one process's ledger. A nil Writer records nothing.
type Writer struct {
	file   *os.File
	serial atomic.Uint64
}

// Create starts a new file in dir.
func Create(dir string) (*Writer, error) {
	file, err := os.CreateTemp(dir, fmt.Sprintf("%d-*.ledger", os.Getpid()))
	if err != nil {
		return nil, err
	}
	return &Writer{file: file}, nil
}

// Close closes the file.
func (w *Writer) Close() error { return w.file.Close() }

// Start records that this process starts an execution now.
func (w *Writer) Start(execution Execution) (end func(Outcome) error, err error) {
	if w == nil {
		return func(Outcome) error { return nil }, nil
	}
	serial := w.serial.Add(1)
	execution.PID = os.Getpid()
	execution.Build = os.Getenv("STEPMESH_BUILD")
	execution.Started = time.Now()
	end = func(outcome Outcome) error {
		return w.write(entry{Serial: serial, Outcome: outcome, Ended: time.Now()})
	}
	err = w.write(entry{Serial: serial, Start: &execution})
	return end, err
}

// Received records that a caller has been given a task's result.
func (w *Writer) Received(thread, task string) error {
	if w == nil {
		return nil
	}
	return w.write(entry{Handout: &Handout{Thread: thread, Task: task, At: time.Now()}})
}

func (w *Writer) write(e entry) error {
	line, err := json.Marshal(e)
	if err == nil {
		_, err = w.file.Write(append(line, '\n'))
	}
	return err
}

// Contents is what all processes have recorded.
type Contents struct {
	Executions []Execution
	Handouts   []Handout
}

// Read reads every ledger in dir.
func Read(dir string) (Contents, error) {
	var all Contents
	paths, err := filepath.Glob(filepath.Join(dir, "*.ledger"))
	if err != nil {
		return all, err
	}
	for _, path := range paths {
		if err := all.read(path); err != nil {
			return all, fmt.Errorf("%s: %w", path, err)
		}
	}
	return all, nil
}

func (c *Contents) read(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	positions := map[uint64]int{}
	// A SIGKILL can cut the last line short.
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			return err
		}
		switch at, started := positions[e.Serial]; {
		case e.Handout != nil:
			c.Handouts = append(c.Handouts, *e.Handout)
		case e.Start != nil:
			positions[e.Serial] = len(c.Executions)
			c.Executions = append(c.Executions, *e.Start)
		case started:
			c.Executions[at].Outcome = e.Outcome
			c.Executions[at].Ended = e.Ended
		default:
			return fmt.Errorf("execution %d ends without a start", e.Serial)
		}
	}
	return nil
}
