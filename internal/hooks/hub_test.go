package hooks_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/hooks/project"
	"github.com/stepmesh/stepmesh/internal/storage/kv/kvtest"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/testkit/bubble"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/worker/hookhost"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// pipeEnd is one end of a stream in memory.
type pipeEnd[Out, In any] struct {
	ctx context.Context
	out chan Out
	in  chan In
}

func (p pipeEnd[Out, In]) Context() context.Context { return p.ctx }

func (p pipeEnd[Out, In]) Send(message Out) error {
	select {
	case p.out <- message:
		return nil
	case <-p.ctx.Done():
		return io.EOF
	}
}

func (p pipeEnd[Out, In]) Recv() (message In, _ error) {
	select {
	case message = <-p.in:
		return message, nil
	case <-p.ctx.Done():
		return message, context.Cause(p.ctx)
	}
}

type mesh struct {
	*testing.T
	*hooks.Hub
	log strings.Builder
}

func newMesh(t *testing.T) *mesh {
	m := &mesh{T: t}
	m.Hub = hooks.NewHub(slog.New(slog.NewTextHandler(&m.log, nil)))
	m.Projects.Open(records.NewDB(kvtest.NewMemory()))
	return m
}

func guarding() *pb.Project {
	return &pb.Project{Graphs: []string{"g"}, Auth: true, Web: &pb.WebSettings{Paths: []string{"/own"}}}
}

// join connects a worker, and returns the function that kills it.
func (m *mesh) join(p *pb.Project, slots uint32, handle hookhost.Handler) (kill func(), refused error) {
	time.Sleep(time.Millisecond) // so that it has started after the one before
	ctx, kill := context.WithCancel(m.Context())
	host := hookhost.New(hookhost.Options{
		Offer: &pb.HookOffer{
			Project:   p,
			Slots:     slots,
			StartedAt: timestamppb.Now(),
		},
		Handle: handle,
		Log:    slog.Default(),
		Open: func(ctx context.Context, _ string) (hookhost.Stream, error) {
			ctx, end := context.WithCancelCause(ctx)
			up := make(chan *pb.HostRequest)
			down := make(chan *pb.HostResponse)
			go func() {
				end(m.Host(ctx, pipeEnd[*pb.HostResponse, *pb.HostRequest]{ctx, down, up},
					func() (string, []*pb.Peer) { return "c", nil }))
			}()
			return pipeEnd[*pb.HostRequest, *pb.HostResponse]{ctx, up, down}, nil
		},
	})
	ended := make(chan error, 1)
	go func() { ended <- host.Run(ctx) }()
	select {
	case <-host.Accepted():
	case refused = <-ended:
	}
	synctest.Wait()
	return kill, refused
}

func (m *mesh) mustJoin(p *pb.Project, slots uint32, handle hookhost.Handler) (kill func()) {
	kill, err := m.join(p, slots, handle)
	if err != nil {
		m.Fatal(err)
	}
	return kill
}

func (m *mesh) settings() *project.Settings {
	settings, err := m.Projects.Of(m.Context(), "default")
	if err != nil {
		m.Fatal(err)
	}
	return settings
}

func (m *mesh) who() (string, error) {
	user, err := m.Authenticate(m.Context(), "default", m.settings(), &pb.HttpRequest{})
	return user.GetIdentity(), err
}

func (m *mesh) get(write func(*pb.HttpPart) error) error {
	return m.Serve(m.Context(), "default", m.settings(), &pb.HttpRequest{}, write)
}

func user(identity string) *pb.HookResult {
	return &pb.HookResult{Kind: &pb.HookResult_User{User: &pb.User{Identity: identity}}}
}

func answering(result *pb.HookResult) hookhost.Handler {
	return func(context.Context, *pb.HookCall, func(*pb.HookResult) error) *pb.HookResult { return result }
}

func hanging(ctx context.Context, _ *pb.HookCall, _ func(*pb.HookResult) error) *pb.HookResult {
	<-ctx.Done()
	return user("late")
}

func TestAnythingButAUserFailsClosed(t *testing.T) {
	failure := &pb.HookResult{Kind: &pb.HookResult_Error{Error: &pb.Error{Message: "hunter2"}}}
	for name, c := range map[string]struct {
		handle hookhost.Handler
		code   pb.ErrorCode
	}{
		"no answer in time": {hanging, fault.Unavailable},
		"an empty result":   {answering(&pb.HookResult{}), fault.Internal},
		"no identity":       {answering(user("")), fault.Internal}, "a failure": {answering(failure), fault.Internal},
	} {
		bubble.Test(t, func(t *testing.T) {
			m := newMesh(t)
			m.mustJoin(guarding(), 0, c.handle)
			identity, err := m.who()
			if identity != "" || !fault.Is(err, c.code) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %q, %v", name, identity, err)
			}
			if name == "a failure" && !strings.Contains(m.log.String(), "hunter2") {
				t.Errorf("the log lacks the cause: %s", &m.log)
			}
		})
	}
}

func TestAnotherWorkerAnswersForOneThatDies(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		m := newMesh(t)
		kill := m.mustJoin(guarding(), 0, hanging)
		authenticated := make(chan string, 1)
		served := make(chan error, 1)
		go func() {
			identity, _ := m.who()
			authenticated <- identity
		}()
		go func() { served <- m.get(func(*pb.HttpPart) error { return nil }) }()
		synctest.Wait()
		m.mustJoin(guarding(), 0, answering(user("ada")))
		kill()
		// A request to the project's own routes may have had effects, so it is not sent again.
		identity := <-authenticated
		err := <-served
		if identity != "ada" || !fault.Is(err, fault.Unavailable) {
			t.Errorf("got %q and %v", identity, err)
		}
	})
}

func TestEachHookHasSlotsOfItsOwn(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		m := newMesh(t)
		var routes atomic.Int32
		m.mustJoin(
			guarding(),
			2,
			func(ctx context.Context, call *pb.HookCall, _ func(*pb.HookResult) error) *pb.HookResult {
				if call.GetHttp() != nil {
					routes.Add(1)
					<-ctx.Done()
				}
				return user("ada")
			},
		)
		for range 5 {
			go func() { _ = m.get(func(*pb.HttpPart) error { return nil }) }()
		}
		synctest.Wait()
		if identity, err := m.who(); identity != "ada" || routes.Load() != 2 {
			t.Errorf("got %q, %v, with %d routes running", identity, err, routes.Load())
		}
	})
}

func TestAResponseWaitsForItsReaderAndEndsWithIt(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		m := newMesh(t)
		var sent atomic.Int32
		stopped := make(chan struct{})
		m.mustJoin(
			guarding(),
			0,
			func(_ context.Context, _ *pb.HookCall, send func(*pb.HookResult) error) *pb.HookResult {
				defer close(stopped)
				for send(&pb.HookResult{
					More: true,
					Kind: &pb.HookResult_Http{Http: &pb.HttpPart{Status: 200}},
				}) == nil {
					sent.Add(1)
				}
				return &pb.HookResult{}
			},
		)
		gone := errors.New("the client has gone")
		err := m.get(func(*pb.HttpPart) error {
			time.Sleep(time.Minute)
			return gone
		})
		<-stopped
		if !errors.Is(err, gone) || sent.Load() != 17 {
			t.Errorf("got %v after %d parts, want the one that was read and a maxUnacked of 16", err, sent.Load())
		}
	})
}

func TestTheNewestWorkersSettingsHoldUntilItGoes(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		m := newMesh(t)
		go m.Hub.Run(t.Context())
		m.mustJoin(guarding(), 0, hanging)
		newer := guarding()
		newer.Web = nil
		kill := m.mustJoin(newer, 0, hanging)
		if web := m.settings().GetWeb(); web != nil {
			t.Errorf("the newer worker has no routes, and these are in force: %v", web)
		}
		kill()
		time.Sleep(10 * time.Second)
		if paths := m.settings().GetWeb().GetPaths(); len(paths) != 1 {
			t.Errorf("after a rollback the routes are %v", paths)
		}
	})
}

func TestAWorkerWithoutTheAuthHasNoSay(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		m := newMesh(t)
		kill := m.mustJoin(guarding(), 0, answering(user("ada")))
		_, err := m.join(&pb.Project{Graphs: []string{"other"}, Auth: true}, 0, answering(user("eve")))
		if !fault.Is(err, fault.InvalidArgument) {
			t.Errorf("a second project's auth got %v", err)
		}
		open := guarding()
		open.Auth = false
		m.mustJoin(open, 0, answering(user("eve")))
		kill()
		time.Sleep(time.Second)
		_, unknown := m.who()
		unserved := m.get(func(*pb.HttpPart) error { return nil })
		if !m.settings().GetAuth() || !fault.Is(unknown, fault.Unavailable) || !fault.Is(unserved, fault.Unavailable) {
			t.Errorf("auth is %t, and requests got %v and %v", m.settings().GetAuth(), unknown, unserved)
		}
	})
}
