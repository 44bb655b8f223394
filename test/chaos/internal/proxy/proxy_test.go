package proxy

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func toEcho(t *testing.T) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				_, _ = io.Copy(conn, conn)
				_ = conn.Close()
			}()
		}
	}()
	p, err := Start(listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func dial(t *testing.T, p *Proxy) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", p.Address())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func await(conn net.Conn, text string, patience time.Duration) error {
	err := conn.SetReadDeadline(time.Now().Add(patience))
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, len(text)))
	}
	return err
}

func echo(conn net.Conn, text string) error {
	if _, err := io.WriteString(conn, text); err != nil {
		return err
	}
	return await(conn, text, 10*time.Second)
}

func TestCutPartsOnlyTheNamedCaller(t *testing.T) {
	p := toEcho(t)
	ann := dial(t, p)
	bob := dial(t, p)
	if err := errors.Join(echo(ann, "I am ann"), echo(bob, "I am bob")); err != nil {
		t.Fatal(err)
	}
	mend := p.Cut("ann")
	if echo(ann, "still there?") == nil || echo(dial(t, p), "I am ann") == nil {
		t.Fatal("ann got through the cut")
	}
	if err := echo(bob, "still there?"); err != nil {
		t.Fatal(err)
	}
	mend()
	if err := echo(dial(t, p), "I am ann"); err != nil {
		t.Fatal(err)
	}
}

func TestStallDeliversLate(t *testing.T) {
	p := toEcho(t)
	conn := dial(t, p)
	mend := p.Stall()
	if _, err := io.WriteString(conn, "late"); err != nil {
		t.Fatal(err)
	}
	if err := await(conn, "late", 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("during the stall: %v", err)
	}
	mend()
	if err := await(conn, "late", 10*time.Second); err != nil {
		t.Fatal(err)
	}
}
