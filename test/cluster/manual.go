//go:build linux

package main

import (
	"errors"
	"net"
	"os/exec"
	"strings"

	"github.com/tidwall/gjson"
)

// pausedStatus is what `stepmesh run` exits with when the run pauses.
const pausedStatus = 3

func installTheDefault(m *mesh) {
	kubectl("apply", "-k", "k8s")
	feed(run("stepmesh", "secrets", m.secret("")), "kubectl", "apply", "--server-side", "-f", "-")
	settle()
	m.connect()
	m.forwarded(tryIt)
}

func installTheTemplates(m *mesh) {
	kubectl("apply", "-k", "k8s/workers/go")
	kubectl("apply", "-k", "k8s/workers/python")
	settle()
	m.stamp()
	m.forwarded(func(stepmesh commandLine) {
		stepmesh("apply", "test/cluster/testdata/shout.yaml")
		printed := stepmesh("run", "shout", `{"text":"hello"}`)
		expect(strings.Contains(printed, "HELLO"), "the Python worker gave:\n%s", printed)
	})
}

// tryIt types the manual's commands under "Then try it".
func tryIt(stepmesh commandLine) {
	// A busy node can miss the deadline of a health check.
	await("doctor to pass", func() { stepmesh("doctor") })
	err := attempt(func() { stepmesh("run", "example", `{"seconds":2}`, "--thread", "first") })
	exit, ended := errors.AsType[*exec.ExitError](err)
	expect(ended && exit.ExitCode() == pausedStatus, "the run did not pause: %v", err)
	stepmesh("resume", "first", "true")
	state := stepmesh("state", "first", "--json")
	expect(gjson.Get(state, "values.approved").Bool(), "the resumed thread is not approved: %s", state)
	printed := stepmesh("tools", "call", "queue_health", "{}")
	expect(strings.Contains(printed, "ok"), "the example tool gave %s", printed)
}

type commandLine func(args ...string) string

// forwarded gives use the command line, with the manual's variables and port-forward.
func (m *mesh) forwarded(use func(commandLine)) {
	stop := serve("port-forward",
		exec.Command("kubectl", "-n", "stepmesh", "port-forward", "service/coordinator", "7420", "7422"))
	defer stop()
	await("the forwarded port", func() { check(must(net.Dial("tcp", "127.0.0.1:7422")).Close()) })
	command := []string{"STEPMESH_TOKEN_FILE=" + m.secret("admin.token"), "stepmesh"}
	use(func(args ...string) string { return run("env", append(command, args...)...) })
}
