//go:build linux

package main

import (
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"sync"
)

const heldAnswer = "released"

// heldEndpoint is an HTTP tool that answers no call until it is released.
type heldEndpoint struct {
	url     string
	release func()
	server  http.Server

	mu    sync.Mutex
	byPod map[string]int
}

func startHeldEndpoint() *heldEndpoint {
	listener := must(net.Listen("tcp", controlAddress+":0"))
	held, release := context.WithCancel(context.Background())
	e := &heldEndpoint{url: "http://" + listener.Addr().String(), release: release, byPod: map[string]int{}}
	e.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pod, _, _ := net.SplitHostPort(r.RemoteAddr)
		e.mu.Lock()
		e.byPod[pod]++
		e.mu.Unlock()
		<-held.Done()
		_, _ = io.WriteString(w, heldAnswer)
	})
	go func() { _ = e.server.Serve(listener) }()
	return e
}

// calls counts those that have arrived, in all and by the pod's address.
func (e *heldEndpoint) calls() (total int, byPod map[string]int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, count := range e.byPod {
		total += count
	}
	return total, maps.Clone(e.byPod)
}

func (e *heldEndpoint) close() {
	e.release()
	_ = e.server.Close()
}
