package rpc

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
)

// WatchedPingAfter is how long a connection is quiet before a server with [WatchPeers] pings it. gRPC allows no less.
const WatchedPingAfter = time.Second

type watchPeers struct{ grpc.ServerOption }

// WatchPeers has a server ping its clients often, and count what it reads from each for [ReadsOf]. A client's gRPC
// library answers pings while the client's own code is blocked, and stops only when the process does.
func WatchPeers() grpc.ServerOption {
	// The connection is closed no sooner than on any other server. Whoever counts the reads decides to act sooner.
	timeout := pingAfter + answerPingWithin - WatchedPingAfter
	return watchPeers{grpc.KeepaliveParams(keepalive.ServerParameters{Time: WatchedPingAfter, Timeout: timeout})}
}

func isWatchPeers(option grpc.ServerOption) bool {
	_, is := option.(watchPeers)
	return is
}

// Serve accepts connections until the server stops.
func (s *Server) Serve(listener net.Listener) error {
	if s.watchesPeers {
		listener = watchedListener{listener}
	}
	return s.Server.Serve(listener)
}

// ReadsOf gives a count that rises whenever bytes arrive on a call's connection. It gives nil on a server without
// [WatchPeers].
func ReadsOf(call context.Context) *atomic.Uint64 {
	client, known := peer.FromContext(call)
	if !known {
		return nil
	}
	if address, watched := client.Addr.(*watchedAddress); watched {
		return &address.reads
	}
	return nil
}

type watchedListener struct{ net.Listener }

func (l watchedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &watchedConn{Conn: conn, remote: &watchedAddress{Addr: conn.RemoteAddr()}}, nil
}

// watchedAddress carries the count, since the address is all that gRPC shows a call of its connection.
type watchedAddress struct {
	net.Addr
	reads atomic.Uint64
}

type watchedConn struct {
	net.Conn
	remote *watchedAddress
}

func (c *watchedConn) RemoteAddr() net.Addr { return c.remote }

func (c *watchedConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if n > 0 {
		c.remote.reads.Add(1)
	}
	return n, err
}
