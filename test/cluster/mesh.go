//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepmesh/stepmesh/client"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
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
	client *client.Client
}

func (m *mesh) secret(name string) string {
	return m.dir + "/stepmesh-secrets/" + name
}

// connect goes through the Service, as an application in the cluster would.
func (m *mesh) connect() {
	keys := security.Config{TokenFile: m.secret("admin.token")}
	address := serviceAddress("coordinator") + ":7420"
	m.client = must(client.New(client.Config{Address: address, Patience: patience, Security: keys}))
}

// send makes an HTTP request with one of the mesh's tokens, and gives the reply's JSON.
func (m *mesh) send(request *http.Request, tokenFile string) gjson.Result {
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(read(m.secret(tokenFile))))
	response, err := (&http.Client{Timeout: patience}).Do(request)
	check(err)
	defer response.Body.Close()
	reply := must(io.ReadAll(response.Body))
	expect(response.StatusCode == http.StatusOK, "%s gave %s: %s", request.URL, response.Status, reply)
	return gjson.ParseBytes(reply)
}

// stamps is the output of the graph in ./worker: the release that ran each node.
type stamps struct {
	Releases []string `json:"releases"`
}

// startWithin is how long the client tries to start a run. After that it leaves the decision to its
// caller. A slow node can take longer to replace a service's only pod.
const startWithin = 50 * time.Second

func (m *mesh) invoke(request client.Request) client.Result[stamps] {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	began := time.Now()
	result, err := client.Invoke[stamps](ctx, m.client, request)
	if client.Code(err) == pb.ErrorCode_ERROR_CODE_NOT_FOUND && time.Since(began) > startWithin {
		log.Printf("      a request is sent again, since the mesh was away for over %s: %v", startWithin, err)
		result, err = client.Invoke[stamps](ctx, m.client, request)
	}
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
