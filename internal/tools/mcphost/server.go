// Package mcphost keeps an MCP server running, and calls its tools.
package mcphost

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stepmesh/stepmesh/internal/access/secret"
)

const (
	// The wait before a restart begins at 100 to 125 ms, and doubles up to 30 to 37.5 s.
	firstRestartWait = 112500 * time.Microsecond
	lastRestartWait  = 33750 * time.Millisecond
	restartJitter    = 1.0 / 9
	// checkEvery is the pace of checks on an idle server. One that has lasted this long is sound.
	checkEvery = 30 * time.Second
	// checkPatience bounds a check, unless the server's start timeout is shorter.
	checkPatience = 10 * time.Second
)

// Config says how to reach a server: by Command, or else by URL.
type Config struct {
	Name         string
	Command, Dir string
	Args         []string
	Env          map[string]string
	URL          *url.URL
	Headers      map[string]string
	// LegacySSE selects the transport that came before streamable HTTP.
	LegacySSE    bool
	StartTimeout time.Duration
	Secrets      secret.Filters
}

// Server is an MCP server through all its restarts.
type Server struct {
	Config
	log *slog.Logger
	// start is the current one, or the next one while the server is down.
	start atomic.Pointer[start]
	// listeners has a function for each running call, by its progress token.
	listeners sync.Map
	running   atomic.Int64
}

// start is one start of the server. One of connection and err is set before done is closed.
type start struct {
	done, replaced chan struct{}
	connection     *connection
	err            error
}

// New returns a server that has not started.
func New(config Config, log *slog.Logger) *Server {
	config.StartTimeout = cmp.Or(config.StartTimeout, time.Minute)
	s := &Server{Config: config, log: log.With("server", config.Name)}
	s.prepareNextStart()
	return s
}

func (s *Server) prepareNextStart() {
	last := s.start.Swap(&start{done: make(chan struct{}), replaced: make(chan struct{})})
	if last != nil {
		close(last.replaced)
	}
}

// Report is told of each tool list that is read, and with an error of each start that fails.
type Report func(tools []*mcp.Tool, err error)

// Run keeps the server running until ctx ends, and then stops it.
func (s *Server) Run(ctx context.Context, report Report) {
	waits := &backoff.ExponentialBackOff{
		InitialInterval:     firstRestartWait,
		MaxInterval:         lastRestartWait,
		Multiplier:          2,
		RandomizationFactor: restartJitter,
	}
	run := func() (struct{}, error) {
		lasted, err := s.runOnce(ctx, report)
		if lasted > checkEvery {
			waits.Reset()
		}
		return struct{}{}, err
	}
	warn := func(err error, wait time.Duration) {
		s.log.Warn("the MCP server is down, and will be started again", "error", err, "after", wait)
	}
	const forever = 0
	// It returns only when ctx has ended.
	_, _ = backoff.Retry(ctx, run,
		backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(forever), backoff.WithNotify(warn))
}

// runOnce starts the server, and returns when it is down again. It always gives the reason.
func (s *Server) runOnce(ctx context.Context, report Report) (lasted time.Duration, _ error) {
	current := s.start.Load()
	c, tools, err := s.connect(ctx)
	if err != nil {
		err = c.close(err)
		// Only a failed start is quoted. Later on, what a server prints may hold the arguments of calls.
		if c.process != nil && c.process.stderr.String() != "" {
			err = fmt.Errorf("%w; it printed: %s", err, &c.process.stderr)
		}
		current.err = fmt.Errorf("it failed to start: %w", s.Secrets.Reports.Error(err))
		close(current.done)
		s.prepareNextStart()
		report(nil, current.err)
		return 0, current.err
	}
	current.connection = c
	close(current.done)
	s.log.Info("the MCP server has started", "tools", len(tools))
	report(tools, nil)
	began := time.Now()
	err = s.watch(c, report)
	c.end(err)
	lasted = time.Since(began)
	s.prepareNextStart()
	err = c.close(context.Cause(c.life))
	return lasted, s.Secrets.Reports.Error(err)
}

// watch returns why a connection is of no more use.
func (s *Server) watch(c *connection, report Report) error {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for {
		suspect := false
		select {
		case <-c.life.Done():
			return context.Cause(c.life)
		case <-c.changed:
		case <-ticker.C:
		case <-c.suspect:
			suspect = true
		}
		// Many servers answer nothing while they run a tool, so only a call's own timeout tells
		// against one that is busy.
		switch tools, err := s.check(c); {
		case err == nil:
			report(tools, nil)
		case suspect || s.running.Load() == 0:
			return err
		}
	}
}

func (s *Server) check(c *connection) ([]*mcp.Tool, error) {
	patience := min(checkPatience, s.StartTimeout)
	ctx, cancel := context.WithTimeoutCause(c.life, patience, fmt.Errorf("it has answered nothing for %s", patience))
	defer cancel()
	var tools []*mcp.Tool
	done := make(chan error, 1)
	// The write may block until the process is stopped.
	go func() {
		// The list may come from a cache. Any answer to a ping is a sign of life, even a refusal.
		_ = c.session.Ping(ctx, nil)
		var err error
		tools, err = c.list(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		if ctx.Err() == nil {
			return tools, err
		}
	case <-ctx.Done():
	}
	return nil, context.Cause(ctx)
}

// await returns a live connection. While the server is down, it waits for the next start.
func (s *Server) await(ctx context.Context) (*connection, error) {
	for {
		current := s.start.Load()
		select {
		case <-current.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if current.err != nil || current.connection.life.Err() == nil {
			return current.connection, current.err
		}
		select {
		case <-current.replaced:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
