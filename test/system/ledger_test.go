package system

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

// ledger is a folder outside the mesh, in which nodes record their starts and tests open gates.
type ledger string

type start struct {
	Thread, Node, Task string
	PID                int
}

func (l ledger) file() string { return filepath.Join(string(l), "starts") }

func (l ledger) record(ctx context.Context) error {
	info := graph.Info(ctx)
	line, err := json.Marshal(start{info.ThreadID, info.Node, info.TaskID, os.Getpid()})
	if err != nil {
		return err
	}
	file, err := os.OpenFile(l.file(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}

func (l ledger) read() ([]start, error) {
	text, err := os.ReadFile(l.file())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var starts []start
	// The last line may be half written.
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var s start
		if err := json.Unmarshal(line, &s); err != nil {
			return nil, err
		}
		starts = append(starts, s)
	}
	return starts, nil
}

func (l ledger) gate(thread string) string {
	return filepath.Join(string(l), "gate-"+hex.EncodeToString([]byte(thread)))
}

func (l ledger) isOpen(ctx context.Context) bool {
	_, err := os.Stat(l.gate(graph.Info(ctx).ThreadID))
	return err == nil
}

func (l ledger) awaitGate(ctx context.Context) error {
	for !l.isOpen(ctx) {
		if !rpc.Sleep(ctx, 20*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
	return nil
}
