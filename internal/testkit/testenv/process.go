// Package testenv runs real servers as child processes on loopback ports, for tests, benchmarks
// and fault campaigns. The Start functions keep their files in a directory that the caller owns.
package testenv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 30 * time.Second
	pollInterval = 10 * time.Millisecond
	logTailBytes = 4 << 10
)

// Command describes a child process.
type Command struct {
	// Path is a file, or the name of a program for Binary to find.
	Path string
	Args []string
	// Env is added to this process's environment.
	Env []string
	// LogFile receives standard output and standard error, across restarts.
	LogFile string
	// ReadyText, if set, is what the process prints once it is ready.
	ReadyText string
	// Ready, if set, is polled after that until it returns nil.
	Ready func(ctx context.Context) error

	// account is for servers that refuse to run as root.
	account account
	// forks makes a signal that freezes, thaws or kills the process reach its children too.
	forks bool
}

// Process is a child process that can be restarted. It is safe for concurrent use. On Linux it is
// killed when this process dies.
type Process struct {
	command Command

	mu      sync.Mutex
	current *incarnation
}

type incarnation struct {
	process *os.Process
	forks   bool
	// err is set before exited closes.
	err    error
	exited chan struct{}
}

// Start runs the command and waits until it is ready.
func Start(command Command) (*Process, error) {
	if filepath.Base(command.Path) == command.Path {
		path, err := Binary(command.Path)
		if err != nil {
			return nil, err
		}
		command.Path = path
	}
	p := &Process{command: command}
	if err := p.Restart(); err != nil {
		return nil, err
	}
	return p, nil
}

// Restart kills the process if it is running, runs the same command again and waits until it is ready.
func (p *Process) Restart() error {
	started, logOffset, err := p.respawn()
	if err == nil {
		err = p.awaitReady(started, logOffset)
		if err != nil {
			started.kill()
		}
	}
	if err != nil {
		return fmt.Errorf("start %s: %w\n%s", filepath.Base(p.command.Path), err, p.LogTail())
	}
	return nil
}

// Replace is Restart with another program, unless path is empty, and with further variables. No other call may be
// starting the process.
func (p *Process) Replace(path string, env ...string) error {
	p.mu.Lock()
	p.command.Path = cmp.Or(path, p.command.Path)
	p.command.Env = slices.Concat(p.command.Env, env)
	p.mu.Unlock()
	return p.Restart()
}

func (p *Process) respawn() (started *incarnation, logOffset int64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		p.current.kill()
	}
	log, err := os.OpenFile(p.command.LogFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, 0, err
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil {
		return nil, 0, err
	}
	cmd := exec.Command(p.command.Path, p.command.Args...)
	cmd.Env = append(os.Environ(), p.command.Env...)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = childAttributes(p.command.account)

	started = &incarnation{forks: p.command.forks, exited: make(chan struct{})}
	spawned := make(chan error)
	go func() {
		// The kernel ties the child to the thread that started it, so that thread must stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		spawned <- err
		if err == nil {
			started.err = cmd.Wait()
			close(started.exited)
		}
	}()
	if err := <-spawned; err != nil {
		return nil, 0, err
	}
	started.process = cmd.Process
	p.current = started
	return started, info.Size(), nil
}

func (p *Process) awaitReady(started *incarnation, logOffset int64) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		err := p.ready(ctx, logOffset)
		if err == nil {
			return nil
		}
		select {
		case <-started.exited:
			return errors.Join(errors.New("it exited before it was ready"), started.err)
		case <-ctx.Done():
			return fmt.Errorf("not ready after %v: %w", startTimeout, err)
		case <-time.After(pollInterval):
		}
	}
}

func (p *Process) ready(ctx context.Context, logOffset int64) error {
	if text := p.command.ReadyText; text != "" {
		log, err := os.ReadFile(p.command.LogFile)
		if err != nil {
			return err
		}
		if !bytes.Contains(log[min(logOffset, int64(len(log))):], []byte(text)) {
			return fmt.Errorf("it has not printed %q", text)
		}
	}
	if p.command.Ready != nil {
		return p.command.Ready(ctx)
	}
	return nil
}

func (p *Process) latest() *incarnation {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// PID is the id of the latest start.
func (p *Process) PID() int { return p.latest().process.Pid }

// Signal sends a signal, such as SIGSTOP to freeze the process and SIGCONT to thaw it.
func (p *Process) Signal(signal os.Signal) error { return p.latest().signal(signal) }

// Exited closes when the latest start has ended.
func (p *Process) Exited() <-chan struct{} { return p.latest().exited }

// Kill sends SIGKILL and waits for the process to end. It does nothing if it has ended.
func (p *Process) Kill() { p.latest().kill() }

func (i *incarnation) signal(signal os.Signal) error {
	if i.forks {
		signalChildren(i.process, signal)
	}
	return i.process.Signal(signal)
}

func (i *incarnation) kill() {
	_ = i.signal(os.Kill) // It fails only if the process has ended.
	<-i.exited
}

// Stop sends SIGTERM, and kills the process if it outlasts patience. It returns nil only if the
// process exited by itself with status 0.
func (p *Process) Stop(patience time.Duration) error {
	running := p.latest()
	_ = running.process.Signal(syscall.SIGTERM) // It fails only if the process has ended.
	select {
	case <-running.exited:
		return running.err
	case <-time.After(patience):
		running.kill()
		return fmt.Errorf("%s was still running %v after SIGTERM", filepath.Base(p.command.Path), patience)
	}
}

// LogFile is the path of the process's output.
func (p *Process) LogFile() string { return p.command.LogFile }

// LogTail is the end of the process's output.
func (p *Process) LogTail() string {
	log, err := os.ReadFile(p.command.LogFile)
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(log[max(0, len(log)-logTailBytes):]))
}

// Await polls until ready returns nil. After 30 seconds it returns the last error.
func Await(ready func(ctx context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up after %v: %w", startTimeout, err)
		case <-time.After(pollInterval):
		}
	}
}
