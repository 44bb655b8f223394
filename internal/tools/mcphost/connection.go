package mcphost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stepmesh/stepmesh/internal/tools/httptool"
)

const (
	maxMessage = 16 << 20
	maxTools   = 1000
)

// connection is one life of a server: a process, or a session over HTTP.
type connection struct {
	session *mcp.ClientSession
	process *process
	client  *http.Client
	// life ends with the reason why the connection is of no more use.
	life context.Context
	end  context.CancelCauseFunc
	// changed is notified when the tool list has changed, and suspect when a call got no answer.
	changed, suspect chan struct{}
	watching         sync.WaitGroup
}

// The versions of the protocol to ask for. The newest starts with `server/discover`.
const (
	lastWithInitialize = "2025-11-25"
	newest             = ""
)

// connect returns a connection to close even if it fails. It starts with `initialize`, which a server of any
// age either takes or refuses. Older ones ignore `server/discover`, or die of it.
func (s *Server) connect(ctx context.Context) (*connection, []*mcp.Tool, error) {
	c, tools, err := s.connectAs(ctx, lastWithInitialize)
	_, answered := errors.AsType[*jsonrpc.Error](err)
	refused := c.session == nil && c.life.Err() == nil && (answered || s.URL != nil)
	if !refused {
		return c, tools, err
	}
	_ = c.close(err) // the next attempt's error says as much
	return s.connectAs(ctx, newest)
}

func (s *Server) connectAs(ctx context.Context, version string) (c *connection, tools []*mcp.Tool, err error) {
	c = &connection{changed: make(chan struct{}, 1), suspect: make(chan struct{}, 1)}
	c.life, c.end = context.WithCancelCause(ctx)
	limit := time.AfterFunc(s.StartTimeout, func() {
		c.end(fmt.Errorf("it did not answer within its start_timeout of %s", s.StartTimeout))
	})
	defer limit.Stop()
	transport, err := c.open(s.Config)
	if err != nil {
		return c, nil, err
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "stepmesh", Version: "1"}, &mcp.ClientOptions{
		Capabilities:                &mcp.ClientCapabilities{},
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { notify(c.changed) },
		ProgressNotificationHandler: s.relayProgress,
	})
	c.session, err = client.Connect(c.life, transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err == nil {
		c.watching.Go(func() {
			cause := c.session.Wait()
			c.end(fmt.Errorf("its connection closed: %w", cmp.Or(cause, io.EOF)))
		})
		tools, err = c.list(c.life)
	}
	if err != nil && c.life.Err() != nil {
		err = context.Cause(c.life)
	}
	return c, tools, err
}

func (c *connection) open(config Config) (_ mcp.Transport, err error) {
	if config.URL == nil {
		c.process, err = startProcess(config)
		if err != nil {
			return nil, err
		}
		messages, feed := io.Pipe()
		c.watching.Go(func() { c.process.copyMessages(feed) })
		// Only this frees a write to a server that has stopped reading.
		c.watching.Go(func() {
			<-c.life.Done()
			c.process.stop()
			_ = messages.Close()
		})
		const unlimited = -1 // copyMessages keeps the limit
		return &mcp.IOTransport{Reader: messages, Writer: c.process.input, MaxLineLength: unlimited}, nil
	}
	c.client = httptool.Client(config.URL, httptool.ClientOptions{Headers: config.Headers, OnResponse: limitBody})
	if config.LegacySSE {
		return &mcp.SSEClientTransport{Endpoint: config.URL.String(), HTTPClient: c.client}, nil
	}
	return &mcp.StreamableClientTransport{
		Endpoint:     config.URL.String(),
		HTTPClient:   c.client,
		MaxEventSize: maxMessage,
		MaxRetries:   2,
	}, nil
}

// limitBody bounds any body but a stream of events, which the SDK limits itself.
func limitBody(response *http.Response) {
	isEvents := strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
	if response.StatusCode != http.StatusOK || !isEvents {
		response.Body = http.MaxBytesReader(nil, response.Body, maxMessage)
	}
}

func (c *connection) list(ctx context.Context) (tools []*mcp.Tool, err error) {
	if offered := c.session.InitializeResult().Capabilities; offered != nil && offered.Tools == nil {
		return nil, nil
	}
	for t, err := range c.session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		tools = append(tools, t)
		if len(tools) > maxTools {
			return nil, fmt.Errorf("it lists more than the limit of %d tools", maxTools)
		}
	}
	return tools, nil
}

// close ends the connection, and adds to its cause how the process ended.
func (c *connection) close(cause error) error {
	c.end(cause)
	if c.session != nil {
		_ = c.session.Close() // a server that is gone cannot be told
	}
	c.watching.Wait()
	if c.client != nil {
		c.client.CloseIdleConnections()
	}
	if c.process != nil {
		return fmt.Errorf("%w (%s)", cause, c.process.cmd.ProcessState)
	}
	return cause
}

// notify leaves a signal, unless one is waiting already.
func notify(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
