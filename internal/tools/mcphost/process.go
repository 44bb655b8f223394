package mcphost

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// Inherited are the only variables that a server gets from this process.
var Inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "LC_ALL", "TZ", "TMPDIR",
	"APPDATA", "LOCALAPPDATA", "PATHEXT", "PROGRAMFILES", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERPROFILE",
}

// stopPatience is how long a server gets to end after its input closes, and again after SIGTERM.
const stopPatience = time.Second

// process is a running stdio server.
type process struct {
	cmd           *exec.Cmd
	input, output *os.File
	stderr        lastLines
	group         group
	// exited is closed once cmd.ProcessState is set.
	exited chan struct{}
}

func startProcess(config Config) (*process, error) {
	p := &process{cmd: exec.Command(config.Command, config.Args...), exited: make(chan struct{})}
	p.cmd.Dir = config.Dir
	p.cmd.Env = []string{}
	p.cmd.Stderr = &p.stderr
	p.cmd.WaitDelay = stopPatience
	for _, name := range Inherited {
		if value, ok := os.LookupEnv(name); ok {
			p.cmd.Env = append(p.cmd.Env, name+"="+value)
		}
	}
	for name, value := range config.Env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	// With pipes of exec's making, Wait could discard a last answer.
	stdin, input, inErr := os.Pipe()
	output, stdout, outErr := os.Pipe()
	defer stdin.Close()
	defer stdout.Close()
	p.cmd.Stdin = stdin
	p.cmd.Stdout = stdout
	p.input = input
	p.output = output
	err := errors.Join(inErr, outErr)
	if err == nil {
		p.group, err = startGroup(p.cmd)
	}
	if err != nil {
		_ = input.Close()
		_ = output.Close()
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState says how it ended
		p.group.kill()
		close(p.exited)
	}()
	return p, nil
}

// copyMessages passes on the lines of output that are messages. Many servers also print a greeting
// or a log there, on which the SDK would hang up.
func (p *process) copyMessages(to *io.PipeWriter) {
	lines := bufio.NewScanner(p.output)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		if line := bytes.TrimSpace(lines.Bytes()); json.Valid(line) && gjson.GetBytes(line, "jsonrpc").Exists() {
			_, _ = fmt.Fprintf(to, "%s\n", line) // once the reader has gone, the output is only drained
		}
	}
	err := lines.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		err = fmt.Errorf("a message is over the limit of %d bytes", maxMessage)
	}
	to.CloseWithError(err)
}

// stop ends the server and whatever it started.
func (p *process) stop() {
	for _, ask := range []func(){func() { _ = p.input.Close() }, p.group.terminate, p.group.kill} {
		ask()
		select {
		case <-p.exited:
		case <-time.After(stopPatience):
		}
	}
	<-p.exited
	_ = p.output.Close()
}

// lastLines keeps the last whole lines of a stream.
type lastLines struct {
	mu   sync.Mutex
	text string
	cut  bool
}

func (w *lastLines) Write(p []byte) (int, error) {
	const room = 2000
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text += string(p)
	if len(w.text) > room {
		w.text = w.text[len(w.text)-room:]
		w.cut = true
	}
	return len(p), nil
}

func (w *lastLines) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := w.text
	if w.cut {
		// Half a secret would pass the filter.
		_, text, _ = strings.Cut(text, "\n")
	}
	return strings.TrimSpace(text)
}
