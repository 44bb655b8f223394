//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/security"
)

// The Go template's Deployment and image, and the tags of two builds of ./worker.
const (
	goWorker     = "my-go-worker"
	firstRelease = "dev"
	nextRelease  = "next"
)

// mesh is the installation that the checks share.
type mesh struct {
	dir    string
	tls    bool
	client *client.Client
}

func (m *mesh) secret(name string) string {
	return m.dir + "/stepmesh-secrets/" + name
}

// connect goes through the Service, as an application in the cluster would.
func (m *mesh) connect() {
	if m.client != nil {
		_ = m.client.Close()
	}
	keys := security.Config{TokenFile: m.secret("admin.token")}
	if m.tls {
		keys.TLSCAFile = m.secret("ca.crt")
		keys.TLSCertFile = m.secret("client.crt")
		keys.TLSKeyFile = m.secret("client.key")
		keys.TLSServerName = "coordinator.stepmesh.svc"
	}
	address := serviceAddress("coordinator") + ":7420"
	m.client = must(client.New(client.Config{Address: address, Patience: patience, Security: keys}))
}

// stamps is the output of the graph in ./worker: the release that ran each node.
type stamps struct {
	Releases []string `json:"releases"`
}

func (m *mesh) invoke(request client.Request) client.Result[stamps] {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	result, err := client.Invoke[stamps](ctx, m.client, request)
	expect(err == nil, "the run on thread %s: %w", request.Thread, err)
	return result
}

// stamp runs the graph to its end on a new thread.
func (m *mesh) stamp() []string {
	thread := rand.Text()
	releases := m.invoke(client.Request{Graph: "stamp", Thread: thread, Input: object{"ask": false}}).Output.Releases
	expect(len(releases) == 3, "the three nodes of thread %s wrote %v", thread, releases)
	return releases
}

// pause returns a new thread that waits for approval after its first node.
func (m *mesh) pause() string {
	thread := rand.Text()
	result := m.invoke(client.Request{Graph: "stamp", Thread: thread, Input: object{"ask": true}})
	expect(result.Paused(), "thread %s did not pause: %v", thread, result.Run)
	return thread
}

// resume expects the node before the pause to have run on one release, and the rest on the other.
func (m *mesh) resume(thread, before, after string) {
	got := m.invoke(client.Request{Thread: thread, Resume: true}).Output.Releases
	want := []string{before, after, after}
	expect(slices.Equal(got, want), "the paused thread %s ran on %v, want %v", thread, got, want)
}
