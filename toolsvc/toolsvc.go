// Package toolsvc hosts tools for a mesh: Go functions, the tools of MCP servers, and HTTP
// endpoints. Start more processes to share the calls.
package toolsvc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	"github.com/stepmesh/stepmesh/internal/files/toolfile"
	"github.com/stepmesh/stepmesh/internal/process"
	"github.com/stepmesh/stepmesh/nodeworker"
	"github.com/stepmesh/stepmesh/tool"
)

// Config describes a tool service.
type Config struct {
	// File (STEPMESH_TOOLSVC_CONFIG, or else STEPMESH_CONFIG) lists MCP servers and HTTP tools.
	File string
	// Worker has the settings that every worker has. Each MCP server gets its Slots to itself.
	Worker nodeworker.Config
}

// Main hosts tools until SIGINT or SIGTERM, with the settings in the environment (see [Config]).
// It drains on the first signal and stops on a second. On an error it exits.
func Main(tools ...*tool.Tool) {
	process.Main("toolsvc", func(ctx context.Context) error {
		s, err := New(Config{}, tools...)
		if err != nil {
			return err
		}
		return s.Run(ctx)
	})
}

// Service hosts tools. Each MCP server has a worker of its own, so that it holds up no other.
type Service struct {
	// shared is what the workers' settings have in common.
	shared nodeworker.Config
	listen string
	pools  []string
	log    *slog.Logger
	// fixed are the Go and HTTP tools, and own is their worker, if there is anything for it to do.
	fixed   []*tool.Tool
	own     *nodeworker.Worker
	servers []*server
	ready   chan struct{}

	mu sync.Mutex
	// serving are the workers that take calls.
	serving map[*nodeworker.Worker]bool
}

// New checks the configuration and reads its file. Nothing starts until Run.
func New(config Config, tools ...*tool.Tool) (*Service, error) {
	w := config.Worker
	getenv := os.Getenv
	if w.IgnoreEnvironment {
		getenv = func(string) string { return "" }
	}
	s := &Service{
		listen:  cmp.Or(w.Listen, getenv("STEPMESH_WORKER_LISTEN")),
		pools:   w.Pools,
		log:     cmp.Or(w.Logger, slog.Default()),
		fixed:   slices.Concat(tools, w.Tools),
		ready:   make(chan struct{}),
		serving: map[*nodeworker.Worker]bool{},
	}
	if len(w.Tasks)+len(w.Nodes) > 0 {
		return nil, errors.New("toolsvc hosts only tools; serve tasks and nodes from a nodeworker")
	}
	w.Listen = "off"
	w.Logger = s.log
	if len(s.pools) == 0 {
		s.pools = strings.FieldsFunc(getenv("STEPMESH_POOLS"), func(r rune) bool { return r == ',' || r == ' ' })
	}
	s.shared = w
	if name := cmp.Or(config.File, getenv("STEPMESH_TOOLSVC_CONFIG"), getenv("STEPMESH_CONFIG")); name != "" {
		file, err := toolfile.Load(name)
		if err != nil {
			return nil, err
		}
		for _, warning := range file.Warnings {
			s.log.Warn(warning)
		}
		s.fixed = append(s.fixed, file.Tools...)
		for _, entry := range file.Servers {
			s.servers = append(s.servers, newServer(entry, s.log))
		}
	}
	if err := s.check(); err != nil {
		return nil, err
	}
	var err error
	s.own, err = s.newWorker(s.fixed)
	return s, err
}

func (s *Service) check() error {
	var names, pools []string
	for _, t := range s.fixed {
		if err := t.Check(); err != nil {
			return err
		}
		if slices.Contains(names, t.Name) {
			return fmt.Errorf("two tools are named %q", t.Name)
		}
		names = append(names, t.Name)
		pools = append(pools, poolOf(t))
	}
	for _, server := range s.servers {
		pools = append(pools, server.pools()...)
	}
	if len(pools) == 0 {
		return errors.New("there is no tool to host, and no File (STEPMESH_TOOLSVC_CONFIG)")
	}
	slices.Sort(pools)
	for _, pool := range s.pools {
		if !slices.Contains(pools, pool) {
			return fmt.Errorf("no tool is in pool %q; the pools are %s", pool, spec.List(slices.Compact(pools)))
		}
	}
	// An MCP server's worker is made later, but a bad setting must stop the program now.
	sample := &tool.Tool{
		Spec: tool.Spec{Name: "sample"},
		Run:  func(context.Context, json.RawMessage) (tool.Result, error) { return tool.Result{}, nil },
	}
	if len(s.pools) > 0 {
		sample.Pool = s.pools[0]
	}
	_, err := s.newWorker([]*tool.Tool{sample})
	return err
}

func poolOf(t *tool.Tool) string { return cmp.Or(t.Pool, spec.ToolPool) }

func (s *Service) serves(pool string) bool {
	return len(s.pools) == 0 || slices.Contains(s.pools, pool)
}

// newWorker returns nil if none of the tools is in a pool that the service serves.
func (s *Service) newWorker(tools []*tool.Tool) (*nodeworker.Worker, error) {
	config := s.shared
	config.Tools = nil
	config.Pools = nil
	for _, t := range tools {
		if s.serves(poolOf(t)) {
			config.Tools = append(config.Tools, t)
			config.Pools = append(config.Pools, poolOf(t))
		}
	}
	if len(config.Tools) == 0 {
		return nil, nil
	}
	return nodeworker.New(config)
}

// Ready is closed once every MCP server has started or failed to, and the tools take calls.
func (s *Service) Ready() <-chan struct{} { return s.ready }

// Connected reports whether the service takes calls for some tool now. One MCP server that is down
// does not change it.
func (s *Service) Connected() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.serving {
		if w.Connected() {
			return true
		}
	}
	return false
}
