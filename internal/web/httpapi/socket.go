package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/internal/web/webguard"
)

const (
	// socketPatience is how long a client may take to send a message that it has begun, or to read one.
	socketPatience = 2 * time.Minute
	// statusCodes plus an HTTP status is the code with which a socket is closed for a refusal.
	statusCodes = 4000
)

// socket speaks the thread protocol over a WebSocket. It takes one command at a time.
type socket struct {
	*call
	conn *websocket.Conn
	// life ends when the socket does.
	life context.Context
	feed *feed
}

func (c *call) openSocket(*none) (upgraded, error) {
	if !strings.EqualFold(c.r.Header.Get("Upgrade"), "websocket") || c.relayed != nil {
		c.w.Header().Set("Upgrade", "websocket")
		const advice = "this route is for a WebSocket; POST to it for server-sent events"
		return upgraded{}, &refusal{http.StatusUpgradeRequired, advice}
	}
	// Browsers let a page of any site read from a WebSocket.
	if foreign := webguard.CheckChange(c.r); foreign != nil {
		return upgraded{}, &refusal{http.StatusForbidden, foreign.Error()}
	}
	c.begun = true
	conn, err := websocket.Accept(c.w, c.r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return upgraded{}, nil //nolint:nilerr // Accept has answered
	}
	conn.SetReadLimit(webguard.MaxBody(c.r))
	life, end := context.WithCancel(c.ctx)
	s := &socket{call: c, conn: conn, life: life}
	s.feed = &feed{socket: s, subscriptions: map[string]*subscription{}, stop: func() {}}
	var beating sync.WaitGroup
	beating.Go(s.keepAlive)
	for err == nil {
		err = s.takeCommand()
	}
	s.closeFor(err)
	end()
	s.feed.stop()
	beating.Wait()
	return upgraded{}, nil
}

// keepAlive gives proxies traffic to see, and makes a connection that has broken fail its read.
func (s *socket) keepAlive() {
	for rpc.Sleep(s.life, s.Heartbeat) {
		ctx, cancel := context.WithTimeout(s.life, socketPatience)
		_ = s.conn.Ping(ctx) // no answer is read while a command is carried out
		cancel()
	}
}

// closeFor tells a client whether to connect again: it does unless the code is that of a 4xx status.
func (s *socket) closeFor(err error) {
	status, _ := statusOf(err)
	if s.life.Err() != nil || errors.Is(err, errBroken) {
		status = http.StatusServiceUnavailable
	}
	_ = s.conn.Close(websocket.StatusCode(statusCodes+status), http.StatusText(status)) // it may be closed already
}

var errBroken = errors.New("the connection has broken")

// write sends each line as a message.
func (s *socket) write(text []byte) error {
	for line := range bytes.Lines(text) {
		ctx, cancel := context.WithTimeout(s.life, socketPatience)
		err := s.conn.Write(ctx, websocket.MessageText, bytes.TrimSuffix(line, []byte("\n")))
		cancel()
		if err != nil {
			return fmt.Errorf("%w: %w", errBroken, err)
		}
	}
	return nil
}

// metered gives a call with a hold of its own, which done closes.
func (s *socket) metered(parent context.Context) (_ *call, done func()) {
	ctx, done := s.Hooks.Meter(parent, s.namespace)
	c := s.about(s.threadID(), "")
	c.ctx = ctx
	c.r = c.r.WithContext(ctx)
	c.hold = budget.Of(ctx)
	return c, done
}

// takeCommand returns an error only if the socket cannot go on.
func (s *socket) takeCommand() error {
	reading, giveUp := context.WithCancel(s.life)
	defer giveUp()
	_, message, err := s.conn.Reader(reading)
	if err != nil {
		return fmt.Errorf("%w: %w", errBroken, err)
	}
	c, done := s.metered(s.life)
	defer done()
	c.r.Body = io.NopCloser(message)
	c.r.ContentLength = -1
	body := &command{}
	slow := time.AfterFunc(socketPatience, giveUp)
	err = c.readBody(body)
	slow.Stop()
	if err == nil {
		err = s.obey(c, body)
	}
	if err == nil {
		return nil
	}
	status, text := statusOf(err)
	code := "invalid_argument"
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		code = "permission_denied"
	} else if status == http.StatusTooManyRequests || status >= http.StatusInternalServerError {
		code = "unknown_error"
	}
	return s.write(encode(body.failure(code, text)))
}

// obey asks the project about each command anew, since the user's rights may have ended since the handshake.
func (s *socket) obey(c *call, body *command) (err error) {
	if c.guarded {
		c.user = nil
		c.credentials = hooks.RequestOf(s.r, c.Keys.WithoutTokens(s.r.Header))
		if err := commandsThread(c, body); err != nil {
			return err
		}
	}
	switch body.Method {
	case "subscription.subscribe":
		return s.feed.add(c, body)
	case "subscription.unsubscribe":
		return s.write(encode(s.feed.drop(c, body)))
	case "run.start", "input.respond":
		if err := c.checkMayWrite(); err != nil {
			return err
		}
	}
	reply, err := c.command(body)
	if err := c.orHidden(err); err != nil {
		return err
	}
	return s.write(encode(reply))
}
