//go:build linux

package main

import (
	"slices"

	"github.com/tidwall/gjson"
)

func kubectl(args ...string) string {
	return run("kubectl", args...)
}

// inMesh is kubectl in the mesh's namespace.
func inMesh(args ...string) string {
	return kubectl(append([]string{"--namespace=stepmesh"}, args...)...)
}

// pods lists the pods of the named workloads, or of all. It includes those that are stopping.
func pods(workloads ...string) []gjson.Result {
	all := gjson.Get(inMesh("get", "pods", "--output=json"), "items").Array()
	return slices.DeleteFunc(all, func(pod gjson.Result) bool {
		return len(workloads) > 0 && !slices.Contains(workloads, workloadOf(pod))
	})
}

func nameOf(resource gjson.Result) string {
	return resource.Get("metadata.name").Str
}

func workloadOf(pod gjson.Result) string {
	return pod.Get(`metadata.labels.app\.kubernetes\.io/name`).Str
}

// containersOf identifies what runs, so it changes if a pod is replaced or restarts.
func containersOf(workloads ...string) (ids []string) {
	for _, pod := range pods(workloads...) {
		ids = append(ids, pod.Get("status.containerStatuses.0.containerID").Str)
	}
	return ids
}

// settle waits until every workload has just the pods that it asks for, all current and ready.
func settle() {
	await("every pod to be ready", func() {
		var wanted int64
		listed := inMesh("get", "deployments,statefulsets,pods", "--output=json")
		var found int64
		for _, item := range gjson.Get(listed, "items").Array() {
			if item.Get("kind").Str == "Pod" {
				found++
				expect(!item.Get("metadata.deletionTimestamp").Exists(), "%s is stopping", nameOf(item))
				expect(item.Get(`status.conditions.#(type=="Ready").status`).Str == "True",
					"%s is not ready: %s", nameOf(item), item.Get("status.containerStatuses.0.state|@ugly"))
				continue
			}
			replicas := item.Get("spec.replicas").Int()
			wanted += replicas
			expect(item.Get("status.observedGeneration").Int() == item.Get("metadata.generation").Int() &&
				item.Get("status.updatedReplicas").Int() == replicas, "%s is rolling out", nameOf(item))
		}
		expect(found == wanted, "there are %d pods, want %d", found, wanted)
	})
}

// evict asks as `kubectl drain` does, without cordoning the only node.
func evict(pod string) {
	eviction := toJSON(object{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": object{"name": pod}})
	feed(eviction, "kubectl", "create", "--raw=/api/v1/namespaces/stepmesh/pods/"+pod+"/eviction", "-f", "-")
}

func serviceAddress(name string) string {
	return inMesh("get", "service", name, "--output=jsonpath={.spec.clusterIP}")
}
