package access

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/stepmesh/stepmesh/internal/access/authfile"
	"github.com/stepmesh/stepmesh/internal/process/setting"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// recheckEvery is how often an open stream's token is looked at again.
const recheckEvery = 2 * time.Second

// ErrLapsed ends a stream whose token is no longer good. It asks for a retry, since the caller may
// have a new one.
var ErrLapsed = fault.New(fault.Unavailable, "the stream's token has expired or was revoked")

// Admit refuses a listener that the settings do not protect as they promise.
func (k *Keys) Admit(listener net.Listener) error {
	if k.usesTLS && k.config.TLSCertFile == "" {
		return setting.Errorf("a service that uses TLS needs %s and %s", setting.TLSCertFile, setting.TLSKeyFile)
	}
	return k.AdmitHTTP(listener)
}

// AdmitHTTP is Admit for a port that a worker without a certificate may have too.
func (k *Keys) AdmitHTTP(listener net.Listener) error {
	tcp, ok := listener.Addr().(*net.TCPAddr)
	if ok && !tcp.IP.IsLoopback() && !k.hasAuthFile() && !k.config.AllowUnauthenticated {
		return setting.Errorf("%s can be reached from other hosts, and would accept every call; give %s, or else %s",
			tcp, setting.AuthFile, setting.AllowUnauthenticated)
	}
	return nil
}

// NewServer is rpc.NewServer behind TLS and tokens.
func (k *Keys) NewServer(maxReceive int, extra ...grpc.ServerOption) *rpc.Server {
	var options []grpc.ServerOption
	if k.usesTLS {
		options = append(options, grpc.Creds(k.transport("")))
	}
	if k.hasAuthFile() {
		options = append(options,
			grpc.InTapHandle(k.greet),
			grpc.ChainUnaryInterceptor(guardCall),
			grpc.ChainStreamInterceptor(k.guardStream),
		)
	}
	return rpc.NewServer(maxReceive, append(options, extra...)...)
}

// caller is who makes a call, and the rule for it.
type caller struct {
	token string
	grant Grant
	rule  Rule
}

type callerKey struct{}

// GrantOf gives what the token of a gRPC call grants. It is the zero Grant where calls need no token.
func GrantOf(ctx context.Context) Grant {
	if c, guarded := ctx.Value(callerKey{}).(*caller); guarded {
		return c.grant
	}
	return Grant{}
}

// greet sees a call's headers, so a stranger's message is never read.
func (k *Keys) greet(ctx context.Context, info *tap.Info) (_ context.Context, err error) {
	rule, known := rules[info.FullMethodName]
	c := &caller{rule: rule}
	if rule.reach != public {
		c.token = bearerToken(strings.Join(info.Header.Get("authorization"), ","))
		c.grant, err = k.Identify(c.token)
		if err == nil {
			err = c.grant.checkRole(rule)
		}
	}
	if err == nil && !known {
		err = refuse(fault.PermissionDenied, "no rule allows %.200s", info.FullMethodName)
	}
	return context.WithValue(ctx, callerKey{}, c), err
}

func bearerToken(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// check is for a call's first message. If that names no namespace, it is given the token's own.
func (c *caller) check(request any) error {
	if c.rule.reach != oneNamespace {
		return nil
	}
	switch first := request.(type) {
	case *pb.WorkRequest:
		request = firstOf(first.GetMessages()).GetHello()
	case *pb.ServeRequest:
		request = firstOf(first.GetMessages()).GetOffer()
	case *pb.HostRequest:
		request = first.GetOffer()
	}
	named, ok := request.(namespaced)
	if !ok {
		return refuse(fault.PermissionDenied, "the request names no namespace")
	}
	if named.GetNamespace() == "" && c.grant.Namespace != authfile.AllNamespaces {
		setNamespace(named, c.grant.Namespace)
	}
	return c.grant.Allows(c.rule, named.GetNamespace())
}

type namespaced interface {
	proto.Message
	GetNamespace() string
}

// setNamespace does nothing to a nil request, which a stream has if it opens with the wrong kind of message.
func setNamespace(request namespaced, namespace string) {
	message := request.ProtoReflect()
	if message.IsValid() {
		message.Set(message.Descriptor().Fields().ByName("namespace"), protoreflect.ValueOfString(namespace))
	}
}

// firstOf returns nil for an empty list.
func firstOf[T any](messages []*T) *T {
	if len(messages) == 0 {
		return nil
	}
	return messages[0]
}

func guardCall(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if err := ctx.Value(callerKey{}).(*caller).check(request); err != nil {
		return nil, err
	}
	return handle(ctx, request)
}

func (k *Keys) guardStream(
	server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	c := stream.Context().Value(callerKey{}).(*caller)
	if c.rule.reach == public {
		return handle(server, stream)
	}
	ctx, lapse := context.WithCancelCause(stream.Context())
	defer lapse(nil)
	go func() {
		for rpc.Sleep(ctx, recheckEvery) {
			now, err := k.Identify(c.token)
			if err != nil || now.Role != c.grant.Role || now.Namespace != c.grant.Namespace {
				lapse(ErrLapsed)
			}
		}
	}()
	err := handle(server, &guardedStream{ServerStream: stream, ctx: ctx, caller: c})
	if errors.Is(context.Cause(ctx), ErrLapsed) {
		return ErrLapsed
	}
	return err
}

type guardedStream struct {
	grpc.ServerStream
	ctx     context.Context
	caller  *caller
	checked bool
}

func (s *guardedStream) Context() context.Context { return s.ctx }

func (s *guardedStream) RecvMsg(request any) error {
	err := s.ServerStream.RecvMsg(request)
	if err == nil && !s.checked {
		err = s.caller.check(request)
		s.checked = err == nil
	}
	if err == nil {
		return context.Cause(s.ctx)
	}
	return err
}

// OnBehalf makes calls on a connection without a token of its own carry the token of the call in from.
func OnBehalf(ctx, from context.Context) context.Context {
	authorization := metadata.ValueFromIncomingContext(from, "authorization")
	return metadata.NewOutgoingContext(ctx, metadata.MD{"authorization": authorization})
}
