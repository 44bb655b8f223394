package rpc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/test/bufconn"
)

const (
	inProcessPrefix = "passthrough:///in-process-"
	inProcessBuffer = 256 << 10
)

var (
	inProcess      sync.Map // address to *bufconn.Listener
	inProcessCount atomic.Uint64
)

type inProcessListener struct {
	*bufconn.Listener
	address inProcessAddress
}

type inProcessAddress string

func (inProcessAddress) Network() string  { return "in-process" }
func (a inProcessAddress) String() string { return string(a) }

// ListenInProcess returns a listener that only this process can reach, by giving Dial its address.
func ListenInProcess() net.Listener {
	number := inProcessCount.Add(1)
	l := &inProcessListener{bufconn.Listen(inProcessBuffer), inProcessAddress(fmt.Sprint(inProcessPrefix, number))}
	inProcess.Store(l.address.String(), l.Listener)
	return l
}

func (l *inProcessListener) Addr() net.Addr { return l.address }

func (l *inProcessListener) Close() error {
	inProcess.Delete(l.address.String())
	return l.Listener.Close()
}

// InProcess reports whether an address is from ListenInProcess.
func InProcess(address string) bool { return strings.HasPrefix(address, inProcessPrefix) }

// InProcessConn reports whether a connection is to or from such an address.
func InProcessConn(conn net.Conn) bool { return conn.RemoteAddr().Network() == "bufconn" }

// CallerInProcess reports whether the call that a server is handling came to such an address.
func CallerInProcess(ctx context.Context) bool {
	caller, known := peer.FromContext(ctx)
	return known && caller.Addr.Network() == "bufconn"
}

func dialInProcess(ctx context.Context, address string) (net.Conn, error) {
	if listener, ok := inProcess.Load(address); ok {
		return listener.(*bufconn.Listener).DialContext(ctx)
	}
	return nil, errors.New("the service has stopped")
}
