//go:build linux

package main

import (
	"fmt"
	"log"
	"regexp"
	"time"
)

type step struct {
	name string
	run  func(*mesh)
}

// Each step of the installation needs those before it, and every check needs them all.
var installation = []step{
	{"a cluster starts, with a ready node", func(m *mesh) { startCluster(m.dir) }},
	{"the manual's commands lead from apply to a resumed thread", installTheDefault},
	{"the Go and Python templates serve their graphs", installTheTemplates},
}

var checks = []step{
	{"Pod Security refuses a pod that is not restricted", refuseALaxPod},
	{"every container is unprivileged, read-only and limited", inspectContainers},
	{"a rollout and an undo under load keep runs and paused threads", rollOutAndUndo},
	{"runs outlast deleted pods", deletePods},
	{"runs outlast evicted pods", evictPods},
	{"Redis restarts on its volume", restartRedis},
	{"toolsvc scales to several pods and to none, and node workers stay", scaleTools},
	{"a worker over its memory limit is killed, and comes back", exceedTheMemoryLimit},
	{projectCheck, serveTheProject},
}

// runChecks returns the exit status. A step that could not run counts as failed.
func runChecks(dir string, chosen *regexp.Regexp) int {
	steps := installation
	for _, candidate := range checks {
		if chosen.MatchString(candidate.name) {
			steps = append(steps, candidate)
		}
	}
	m := &mesh{dir: dir}
	passed := 0
	for i, current := range steps {
		began := time.Now()
		err := attempt(func() { current.run(m) })
		took := time.Since(began).Round(time.Second)
		if err == nil {
			passed++
			log.Printf("ok    %s (%s)", current.name, took)
			continue
		}
		log.Printf("FAIL  %s (%s): %v", current.name, took, err)
		keepEvidence(fmt.Sprintf("%s/step-%d", logs, i+1))
		if i < len(installation) {
			log.Print("the remaining steps cannot run")
			break
		}
	}
	fmt.Printf("%d passed, %d failed\n", passed, len(steps)-passed)
	return min(len(steps)-passed, 1)
}

// keepEvidence saves what it can, since the cluster will not be there to look at.
func keepEvidence(folder string) {
	save := func(name string, args ...string) {
		_ = attempt(func() { write(folder+"/"+name, inMesh(append(args, "--request-timeout=20s")...)) })
	}
	save("pods.txt", "describe", "pods")
	save("events.txt", "get", "events", "--sort-by=.lastTimestamp")
	_ = attempt(func() {
		for _, pod := range pods() {
			save(nameOf(pod)+".log", "logs", nameOf(pod))
			save(nameOf(pod)+".previous.log", "logs", "--previous", nameOf(pod))
		}
	})
	log.Printf("      the pods' logs and events are in %s", folder)
}
