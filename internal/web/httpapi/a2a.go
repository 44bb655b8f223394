package httpapi

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// a2aServer answers one request to an assistant. A context is a thread, and a task is a run with those that continue
// it. So it keeps nothing, and uses none of the library's own stores and queues.
type a2aServer struct {
	*call
	exchange  *exchange
	assistant *pb.Assistant
	called    signature
	// params is the request's, in which numbers are still as they were written.
	params dict
}

func (c *call) serveA2A(body *rpcRequest) (_ rpcReply, err error) {
	s := &a2aServer{call: c, exchange: c.newExchange(), params: dict(body.Get("params"))}
	s.assistant, err = c.agentAssistant()
	if err == nil {
		s.called, err = c.signatureOf(s.assistant, enoughToCall)
	}
	if err != nil {
		return rpcReply{}, err
	}
	newHandler := a2asrv.NewJSONRPCHandler
	if strings.Contains(body.Text("method"), "/") { // as in the message/send of version 0.3
		newHandler = a2av0.NewJSONRPCHandler
	}
	return s.exchange.serve(newHandler(s, a2asrv.WithTransportKeepAlive(c.Heartbeat)), body)
}

// protocolError gives an error the code that A2A has for it.
func (s *a2aServer) protocolError(err error) error {
	if _, isOwn := errors.AsType[*a2a.Error](err); isOwn || err == nil {
		return err
	}
	status, message := s.exchange.explain(err)
	switch {
	case status == http.StatusNotFound:
		return a2a.NewError(a2a.ErrTaskNotFound, message)
	case status == http.StatusUnauthorized:
		return a2a.NewError(a2a.ErrUnauthenticated, message)
	case status == http.StatusForbidden:
		return a2a.NewError(a2a.ErrUnauthorized, message)
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return a2a.NewError(a2a.ErrInternalError, message)
	}
	return a2a.NewError(a2a.ErrInvalidParams, message)
}

func (s *a2aServer) SendMessage(_ context.Context, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	t, err := s.send(request)
	if err == nil && (request.Config == nil || !request.Config.ReturnImmediately) {
		err = t.await()
	}
	if err != nil {
		return nil, s.protocolError(err)
	}
	var historyLength *int
	if request.Config != nil {
		historyLength = request.Config.HistoryLength
	}
	shown, err := t.show(historyLength)
	return shown, s.protocolError(err)
}

func (s *a2aServer) SendStreamingMessage(
	_ context.Context, request *a2a.SendMessageRequest,
) iter.Seq2[a2a.Event, error] {
	return s.streaming(func() (*agentTask, error) { return s.send(request) })
}

func (s *a2aServer) SubscribeToTask(
	_ context.Context, request *a2a.SubscribeToTaskRequest,
) iter.Seq2[a2a.Event, error] {
	return s.streaming(func() (*agentTask, error) {
		t, err := s.findTask(request.ID)
		if err == nil && t.state().Terminal() {
			err = a2a.NewError(a2a.ErrUnsupportedOperation, "the task has ended; GetTask gives its result")
		}
		return t, err
	})
}

func (s *a2aServer) streaming(begin func() (*agentTask, error)) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		reading := true
		t, err := begin()
		if err == nil {
			err = t.stream(func(event a2a.Event) bool {
				reading = reading && yield(event, nil)
				return reading
			})
		}
		if err != nil && reading {
			yield(nil, s.protocolError(err))
		}
	}
}

func (s *a2aServer) GetTask(_ context.Context, request *a2a.GetTaskRequest) (*a2a.Task, error) {
	t, err := s.findTask(request.ID)
	if err != nil {
		return nil, s.protocolError(err)
	}
	shown, err := t.show(request.HistoryLength)
	return shown, s.protocolError(err)
}

func (s *a2aServer) ListTasks(_ context.Context, request *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	page, err := s.listTasks(request)
	return page, s.protocolError(err)
}

func (s *a2aServer) CancelTask(_ context.Context, request *a2a.CancelTaskRequest) (*a2a.Task, error) {
	if err := s.checkMayWrite(); err != nil {
		return nil, s.protocolError(err)
	}
	t, err := s.findTask(request.ID)
	if err == nil {
		err = t.cancel()
	}
	if err != nil {
		return nil, s.protocolError(err)
	}
	shown, err := t.show(nil)
	return shown, s.protocolError(err)
}

func noPush() error {
	return a2a.NewError(a2a.ErrPushNotificationNotSupported,
		"this agent sends no push notifications; subscribe to the task instead")
}

func (*a2aServer) GetTaskPushConfig(context.Context, *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return nil, noPush()
}

func (*a2aServer) ListTaskPushConfigs(
	context.Context, *a2a.ListTaskPushConfigRequest,
) (*a2a.ListTaskPushConfigResponse, error) {
	return nil, noPush()
}

func (*a2aServer) CreateTaskPushConfig(context.Context, *a2a.PushConfig) (*a2a.PushConfig, error) {
	return nil, noPush()
}

func (*a2aServer) DeleteTaskPushConfig(context.Context, *a2a.DeleteTaskPushConfigRequest) error {
	return noPush()
}

func (*a2aServer) GetExtendedAgentCard(context.Context, *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "this agent has only its public card")
}
