//go:build linux

package main

import (
	"log"
	"slices"
	"strings"
)

func rollOutAndUndo(m *mesh) {
	// The old pod then stays for a while beside the new one, which gives runs the chance to mix them.
	inMesh("patch", "deployment", goWorker, "--patch", `{"spec":{"minReadySeconds":10}}`)
	throughBoth := m.pause()
	m.changeRelease(firstRelease, nextRelease,
		"set", "image", "deployment/"+goWorker, "main="+goWorker+":"+nextRelease)
	m.changeRelease(nextRelease, firstRelease, "rollout", "undo", "deployment/"+goWorker)
	m.resume(throughBoth, firstRelease, firstRelease)
}

// changeRelease gives kubectl the arguments, and tells the mesh nothing.
func (m *mesh) changeRelease(from, to string, args ...string) {
	thread := m.pause()
	runs := m.underLoad(func() {
		inMesh(args...)
		settle()
	})
	tally := map[string]int{}
	for _, releases := range runs {
		tally[strings.Join(slices.Compact(releases), " then ")]++
	}
	log.Printf("      runs by release: %v", tally)
	moved := tally[from+" then "+to]
	expect(tally[from] > 0 && tally[to] > 0, "the load did not meet both releases")
	expect(tally[from]+moved+tally[to] == len(runs), "a run went back to the release that was leaving")
	// A run moves only when its release has lost its last worker, which happens once.
	expect(moved <= callers, "%d runs changed release, but only %d were in flight at a time", moved, callers)

	releases := m.stamp()
	expect(!slices.Contains(releases, from), "a new run met %v after the change to %s", releases, to)
	m.resume(thread, from, to)
}
