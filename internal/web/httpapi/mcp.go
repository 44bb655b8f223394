package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/messages/agentserver"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func (c *call) listenToMCP(*none) (none, error) {
	c.w.Header().Set("Allow", http.MethodPost)
	return none{}, &refusal{http.StatusMethodNotAllowed, "MCP has no sessions here, so there is nothing to listen to"}
}

func (*call) endMCPSession(*none) (none, error) {
	return none{}, &refusal{http.StatusNotFound, "MCP has no sessions here, so there is none to end"}
}

// mcpServer answers one message. The tools depend on the user, so none is registered with the library.
type mcpServer struct {
	*call
	exchange *exchange
}

func (c *call) serveMCP(body *rpcRequest) (rpcReply, error) {
	s := mcpServer{c, c.newExchange()}
	library := mcp.NewServer(&mcp.Implementation{Name: "stepmesh", Version: version()}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	if body.Text("method") == "tools/call" {
		name := dict(body.Get("params")).Text("name")
		if toolNameForm.MatchString(name) {
			library.AddTool(&mcp.Tool{Name: name, InputSchema: fields{"type": "object"}}, s.callTool)
		}
	}
	library.AddReceivingMiddleware(s.listingTools)
	return s.exchange.serve(mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return library },
		// The port's guard has checked the host and the body's size.
		&mcp.StreamableHTTPOptions{Stateless: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: -1},
	), body)
}

// listingTools fills in the library's empty list.
func (s mcpServer) listingTools(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		listing, isListing := request.(*mcp.ListToolsRequest)
		if !isListing {
			return next(ctx, method, request)
		}
		after := ""
		if listing.Params != nil {
			after = listing.Params.Cursor
			listing.Params.Cursor = ""
		}
		result, err := next(ctx, method, request)
		page, isPage := result.(*mcp.ListToolsResult)
		if err != nil || !isPage {
			return result, err
		}
		page.CacheScope = "private"
		page.Tools, page.NextCursor, err = s.about("", "").toolPage(after)
		if err != nil {
			return nil, s.protocolError(err)
		}
		return page, nil
	}
}

func (s mcpServer) protocolError(err error) error {
	status, message := s.exchange.explain(err)
	if status >= http.StatusInternalServerError {
		return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: message}
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: message}
}

// callTool runs an assistant on a temporary thread. A caller that goes away cancels the run.
func (s mcpServer) callTool(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	if err := s.checkMayWrite(); err != nil {
		return nil, s.protocolError(err)
	}
	c := s.about("", "")
	a, err := c.assistantOfTool(request.Params.Name)
	if err != nil {
		return nil, s.protocolError(err)
	}
	called, err := c.signatureOf(a, enoughToCall)
	if err := cmp.Or(err, called.unknown); err != nil {
		return nil, s.protocolError(err)
	}
	ended, err := s.runTool(ctx, request, a, called)
	if err != nil {
		_, message := s.exchange.explain(err)
		return toolFailure(message), nil // a model may mend its arguments
	}
	return toolResult(ended, called), nil
}

func (s mcpServer) runTool(
	ctx context.Context, request *mcp.CallToolRequest, a *pb.Assistant, called signature,
) (_ result, err error) {
	c := s.about("", "")
	body := &runCreation{AssistantID: a.GetId(), OnDisconnect: "cancel"}
	body.Input, err = called.toolInput(request.Params.Arguments)
	if err != nil {
		return result{}, err
	}
	token := request.Params.GetProgressToken()
	if token != nil && called.chat != "" {
		body.StreamMode = names{"messages-tuple"}
		body.StreamSubgraphs = true
	}
	started, err := c.start(body)
	if err != nil {
		return result{}, err
	}
	c.hold.Bind()
	c.hold.Release()
	defer c.cancelIfGone(started, c.key == "", &err)
	defer s.keepAlive()()
	if token != nil {
		progress := &mcp.ProgressNotificationParams{ProgressToken: token}
		err = c.eachEvent(started, []string{"messages-tuple", "tasks"}, func(from reader, event *pb.Event) bool {
			progress.Message = progressText(from, event, called)
			if progress.Message == "" {
				return true
			}
			progress.Progress++
			_ = request.Session.NotifyProgress(ctx, progress) // a client that has gone ends the request's context
			return true
		})
	}
	if err != nil {
		return result{}, err
	}
	return c.join(started)
}

// progressText is a chat's next token, or the name of another graph's node that has finished.
func progressText(from reader, event *pb.Event, called signature) string {
	if called.chat != "" {
		return textOf(from.modelMessage(event))
	}
	if event.GetKind() == pb.EventKind_EVENT_KIND_TASK_ENDED {
		return event.GetNode()
	}
	return ""
}

// keepAlive sends comments between the library's events, until stop.
func (s mcpServer) keepAlive() (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		for rpc.Sleep(ctx, s.Heartbeat) {
			_, _ = io.WriteString(s.exchange, ": heartbeat\n\n") // a failure ends the request's context
			s.exchange.Flush()
		}
	})
	return func() {
		cancel()
		beating.Wait()
	}
}

func toolFailure(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func toolResult(ended result, called signature) *mcp.CallToolResult {
	if failed := agentserver.ErrorOf(ended.run); failed != nil {
		return toolFailure(agentserver.FailureOf(failed).String())
	}
	if ended.run.GetStatus() == pb.RunStatus_RUN_STATUS_PAUSED {
		return toolFailure(fmt.Sprintf("the graph has paused, and a tool's call cannot be resumed; "+
			"use A2A or a thread for it. It asked: %s", forCaller(encode(ended.asked))))
	}
	shown := &mcp.CallToolResult{Content: []mcp.Content{}}
	if answer := called.answerIn(ended.output); answer != "" {
		shown.Content = append(shown.Content, &mcp.TextContent{Text: answer})
	}
	data := called.besidesChat(ended.output)
	if called.chat == "" && data == nil {
		data = ended.output // an empty object is a result too
	}
	if len(data) > 0 {
		shown.Content = append(shown.Content, &mcp.TextContent{Text: string(data)})
	}
	// Some clients show a model only the structured content, so it must not lack a chat's answer.
	if called.chat == "" && jsontext.IsObject(data) {
		shown.StructuredContent = data
	}
	return shown
}
