package mcphost

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/tools/httptool"
	"github.com/stepmesh/stepmesh/tool"
)

// keyInMeta is where a call's `_meta` has its idempotency key.
const keyInMeta = "stepmesh/idempotency-key"

// transportCodes are what the SDK gives its own errors, which no server sent.
var transportCodes = []int64{-32003, -32004, -32005}

// progress is a custom event.
type progress struct {
	Tool     string  `json:"tool"`
	Progress float64 `json:"progress"`
	Total    float64 `json:"total,omitempty"`
	Message  string  `json:"message,omitempty"`
}

// Call runs the tool that the server knows by name, on behalf of the hosted tool t.
func (s *Server) Call(ctx context.Context, t *tool.Tool, name string, args json.RawMessage) (tool.Result, error) {
	token := rand.Text()
	s.listeners.Store(token, func(p *mcp.ProgressNotificationParams) {
		message := s.Secrets.Results.Text(p.Message)
		event := progress{Tool: t.Name, Progress: p.Progress, Total: p.Total, Message: message}
		_ = graph.Emit(ctx, event) // the call notices its own end
	})
	defer s.listeners.Delete(token)
	for firstTry := true; ; firstTry = false {
		c, err := s.await(ctx)
		if err != nil {
			return tool.Result{}, fmt.Errorf("MCP server %q: %w", s.Name, err)
		}
		params := &mcp.CallToolParams{Name: name, Arguments: args, Meta: mcp.Meta{keyInMeta: graph.Info(ctx).TaskID}}
		params.SetProgressToken(token)
		tracked, delivery := httptool.Track(ctx)
		answer, err := s.send(tracked, c, params)
		if err == nil {
			return s.convert(answer)
		}
		refusal, answered := errors.AsType[*jsonrpc.Error](err)
		answered = answered && !slices.Contains(transportCodes, refusal.Code)
		delivered := s.URL == nil || delivery.Possible()
		switch {
		case ctx.Err() != nil:
			return tool.Result{}, context.Cause(ctx)
		case answered && refusal.Code == jsonrpc.CodeInvalidParams:
			return tool.Mistake("Error: %s", s.Secrets.Reports.Text(refusal.Message)), nil
		case delivery.Busy():
		// The connection is sound.
		case !delivered && firstTry:
			if _, unusable := s.check(c); unusable != nil {
				// The session ended unnoticed, as when a server is redeployed.
				c.end(unusable)
				continue
			}
			fallthrough
		default:
			if !answered {
				notify(c.suspect)
			}
		}
		err = fmt.Errorf("MCP server %q: %w", s.Name, s.Secrets.Reports.Error(err))
		if t.UnsafeToRepeat && delivered && !answered {
			err = fmt.Errorf("%w, so %w", err, tool.ErrOutcomeUnknown)
		}
		return tool.Result{}, err
	}
}

func (s *Server) send(ctx context.Context, c *connection, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	s.running.Add(1)
	defer s.running.Add(-1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopWatching := context.AfterFunc(c.life, cancel)
	defer stopWatching()
	// This cannot wait for the call to return: a write to a process that has stopped reading
	// ignores its context.
	context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			notify(c.suspect)
		}
	})
	answer, err := c.session.CallTool(ctx, params)
	if err != nil && c.life.Err() != nil {
		err = errors.New(context.Cause(c.life).Error())
	}
	return answer, err
}

func (s *Server) relayProgress(_ context.Context, request *mcp.ProgressNotificationClientRequest) {
	if request.Params == nil {
		return
	}
	token, _ := request.Params.ProgressToken.(string)
	if listener, ok := s.listeners.Load(token); ok {
		listener.(func(*mcp.ProgressNotificationParams))(request.Params)
	}
}
