//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
)

// burst is more calls than two pods of toolsvc have slots for.
const burst = 130

func scaleTools(m *mesh) {
	bystanders := []string{"nodeworker", "example-worker", goWorker, "my-python-worker"}
	before := containersOf(bystanders...)
	endpoint := startHeldEndpoint()
	defer endpoint.close()
	hostTool(endpoint.url)
	inMesh("apply", "-f", "k8s/production/autoscaling.yaml")
	scaled := gjson.Get(inMesh("get", "scaledobject", "toolsvc", "--output=json"), "spec")

	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	var calls errgroup.Group
	call := func() error {
		result, err := m.client.CallTool(ctx, "held", object{})
		if err == nil && result.Text() != heldAnswer {
			return fmt.Errorf("the tool gave %s", result.Content)
		}
		return err
	}
	for range burst {
		calls.Go(call)
	}
	m.followTheCount(scaled, burst, 3)
	await("every call to be running", func() {
		total, byPod := endpoint.calls()
		expect(total == burst && len(byPod) == 3, "the endpoint has these calls from each pod: %v", byPod)
		log.Printf("      calls at once from each pod: %v", byPod)
	})
	endpoint.release()
	check(calls.Wait())

	m.followTheCount(scaled, 0, 0)
	m.stamp()

	calls.Go(call)
	m.followTheCount(scaled, 1, 1)
	check(calls.Wait())
	total, _ := endpoint.calls()
	expect(total == burst+1, "%d calls reached the endpoint %d times", burst+1, total)
	expect(slices.Equal(containersOf(bystanders...), before), "a node worker was replaced or restarted")
}

// hostTool gives toolsvc a file with the one tool "held".
func hostTool(address string) {
	file := toJSON(object{"http": object{"held": object{"description": "Waits for the test.", "url": address}}})
	inMesh("create", "configmap", "held-tool", "--from-literal=tools.yaml="+file)
	inMesh("patch", "deployment", "toolsvc", "--patch",
		`{"spec":{"template":{"spec":{"volumes":[{"name":"tools","configMap":{"name":"held-tool"}}]}}}}`)
	settle()
}

// followTheCount stands in for KEDA, without its delays. It waits for the ScaledObject's count to
// be tasks, and scales its target by the ScaledObject's own numbers, which must give wantPods.
func (m *mesh) followTheCount(scaled gjson.Result, tasks float64, wantPods int) {
	trigger := scaled.Get("triggers.0.metadata")
	await("the pool's count", func() {
		count := m.readCount(trigger)
		expect(count == tasks, "it is %v, want %v", count, tasks)
	})
	replicas := math.Ceil(tasks / trigger.Get("targetValue").Float())
	replicas = min(max(replicas, scaled.Get("minReplicaCount").Float()), scaled.Get("maxReplicaCount").Float())
	inMesh("scale", "deployment", scaled.Get("scaleTargetRef.name").Str, fmt.Sprint("--replicas=", replicas))
	settle()
	got := len(pods("toolsvc"))
	expect(got == wantPods, "%v tasks gave %d pods, want %d", tasks, got, wantPods)
}

// readCount leaves out TLS, which the default manifests do not have.
func (m *mesh) readCount(trigger gjson.Result) float64 {
	address := must(url.Parse(trigger.Get("url").Str))
	service, _, _ := strings.Cut(address.Host, ".")
	address.Scheme = "http"
	address.Host = serviceAddress(service) + ":" + address.Port()
	request := must(http.NewRequest(http.MethodGet, address.String(), nil))
	answer := m.send(request, "monitor.token")
	count := answer.Get(trigger.Get("valueLocation").Str)
	expect(count.Type == gjson.Number, "%s gave %s", address, answer)
	return count.Num
}
