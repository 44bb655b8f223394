// Package mcphost keeps an MCP server running, and calls its tools.
package mcphost

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stepmesh/stepmesh/internal/access/secret"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

const (
	firstBackoff = 100 * time.Millisecond
	lastBackoff  = 30 * time.Second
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
	// attempt is the current start, or the next one while the server is down.
	attempt atomic.Pointer[attempt]
	// listeners has a function for each running call, by its progress token.
	listeners sync.Map
	running   atomic.Int64
}

// attempt is a start of the server. One of connection and err is set before done is closed.
type attempt struct {
	done, replaced chan struct{}
	connection     *connection
	err            error
}

// New returns a server that has not started.
func New(config Config, log *slog.Logger) *Server {
	config.StartTimeout = cmp.Or(config.StartTimeout, time.Minute)
	s := &Server{Config: config, log: log.With("server", config.Name)}
	s.nextAttempt()
	return s
}

func (s *Server) nextAttempt() {
	if last := s.attempt.Swap(&attempt{done: make(chan struct{}), replaced: make(chan struct{})}); last != nil {
		close(last.replaced)
	}
}

// Run keeps the server running until ctx ends, and then stops it. It calls report with each tool
// list that it reads, and with ok unset after each start that fails.
func (s *Server) Run(ctx context.Context, report func(tools []*mcp.Tool, ok bool)) {
	for backoff := firstBackoff; ; backoff = min(2*backoff, lastBackoff) {
		current := s.attempt.Load()
		c, tools, err := s.connect(ctx)
		if err == nil {
			current.connection = c
			close(current.done)
			s.log.Info("the MCP server has started", "tools", len(tools))
			report(tools, true)
			began := time.Now()
			if c.end(s.watch(c, report)); time.Since(began) > checkEvery {
				backoff = firstBackoff
			}
			s.nextAttempt()
			err = s.Secrets.Reports.Error(c.close(context.Cause(c.life)))
		} else {
			// Later on, what a server prints may hold the arguments of calls.
			if err = c.close(err); c.process != nil && c.process.stderr.String() != "" {
				err = fmt.Errorf("%w; it printed: %s", err, &c.process.stderr)
			}
			err = fmt.Errorf("it failed to start: %w", s.Secrets.Reports.Error(err))
			current.err = err
			close(current.done)
			s.nextAttempt()
			report(nil, false)
		}
		if ctx.Err() != nil {
			return
		}
		s.log.Warn("the MCP server is down, and will be started again", "error", err, "after", backoff)
		if !rpc.Sleep(ctx, backoff+rand.N(backoff/4)) {
			return
		}
	}
}

// watch returns why a connection is of no more use.
func (s *Server) watch(c *connection, report func([]*mcp.Tool, bool)) error {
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
			report(tools, true)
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
		current := s.attempt.Load()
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
