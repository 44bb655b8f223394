// Package proxy is a loopback TCP relay whose connections can be cut or stalled.
package proxy

import (
	"bytes"
	"net"
	"slices"
	"sync"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

// openingBytes is how much of what a caller sends is kept to recognise it by.
const openingBytes = 32 << 10

// Proxy relays connections to one target.
type Proxy struct {
	listener net.Listener
	target   string
	relays   sync.WaitGroup

	mu      sync.Mutex
	flowing *sync.Cond
	links   map[*link]bool
	cuts    []string
	stalls  int
	closed  bool
}

type link struct {
	caller, callee net.Conn
	opening        []byte
}

func (l *link) close() {
	_ = l.caller.Close()
	_ = l.callee.Close()
}

// Start listens on a free loopback port.
func Start(target string) (*Proxy, error) {
	address, err := testenv.FreeAddress()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target, links: map[*link]bool{}}
	p.flowing = sync.NewCond(&p.mu)
	p.relays.Go(func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			p.relays.Go(func() { p.relay(caller) })
		}
	})
	return p, nil
}

// Address is where the proxy listens.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// EveryCaller is the name that makes Cut break all connections.
const EveryCaller = ""

// Cut breaks each connection whose caller has sent name among its first bytes, now and until mend
// is called.
func (p *Proxy) Cut(name string) (mend func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cuts = append(p.cuts, name)
	for l := range p.links {
		if p.isCut(l) {
			l.close()
		}
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		at := slices.Index(p.cuts, name)
		p.cuts = slices.Delete(p.cuts, at, at+1)
	}
}

// Stall holds all traffic back. After mend is called it arrives, late and complete.
func (p *Proxy) Stall() (mend func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalls++
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.stalls--
		p.flowing.Broadcast()
	}
}

// Close breaks all connections and stops listening.
func (p *Proxy) Close() {
	_ = p.listener.Close() // it fails only the second time
	p.mu.Lock()
	p.closed = true
	for l := range p.links {
		l.close()
	}
	p.flowing.Broadcast()
	p.mu.Unlock()
	p.relays.Wait()
}

func (p *Proxy) isCut(l *link) bool {
	return p.closed ||
		slices.ContainsFunc(p.cuts, func(name string) bool { return bytes.Contains(l.opening, []byte(name)) })
}

func (p *Proxy) relay(caller net.Conn) {
	callee, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = caller.Close()
		return
	}
	l := &link{caller: caller, callee: callee}
	p.mu.Lock()
	p.links[l] = true
	if p.isCut(l) {
		l.close()
	}
	p.mu.Unlock()
	p.relays.Go(func() { p.pump(l, callee, caller) })
	p.pump(l, caller, callee)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (p *Proxy) pump(l *link, from, to net.Conn) {
	defer l.close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		admitted := p.admit(l, from, buffer[:n])
		if !admitted || err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// admit waits out a stall, and reports whether the data may pass.
func (p *Proxy) admit(l *link, from net.Conn, data []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.stalls > 0 && !p.closed {
		p.flowing.Wait()
	}
	if from != l.caller || len(l.opening) >= openingBytes {
		return true
	}
	l.opening = append(l.opening, data...)
	return !p.isCut(l)
}
