package httpapi

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/coordinator"
)

func TestARepeatWithAKeyHasNoSecondEffect(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	thread := a.thread()
	const step = `{"updates":[{"as_node":"reply","values":{"messages":[{"type":"human","content":"seed"}]}}]}`
	const seeded = `{"metadata":{"graph_id":"chat"},"supersteps":[` + step + "," + step + "]}"
	for _, c := range []struct{ request, body, id string }{
		{"POST " + thread + "/runs/wait", saying("once"), "messages"},
		{"POST " + thread + "/state", `{"values":{"messages":[{"type":"human","content":"edit"}]}}`, "checkpoint"},
		{"POST " + thread + "/copy", "", "thread_id"},
		{"POST /runs", saying("alone"), "run_id"},
		{"POST /runs", saying("kept", `"on_completion":"keep"`), "thread_id"},
		{"POST /threads", "", "thread_id"},
		{"POST /threads", seeded, "values.messages"},
		{"POST /assistants", `{"graph_id":"chat"}`, "assistant_id"},
	} {
		keyed := a.with(keyHeader, c.request+c.id)
		first := keyed.ok(c.request, c.body).Get(c.id).Raw
		a.has(keyed.ok(c.request, c.body), c.id, first)
		if other := a.with(keyHeader, "other "+c.request+c.id).ok(c.request, c.body).Get(c.id).Raw; other == first {
			t.Errorf("%s: two keys both gave %q", c.request, first)
		}
	}
	a.has(a.ok("GET "+thread, ""), "values.messages.#", "6")
}

func TestAKeyIsRefusedForAnotherRunOrIfItIsTooLong(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	run := "POST " + a.thread() + "/runs/wait"
	a.with(keyHeader, "k").ok(run, saying("one"))
	a.with(keyHeader, "k").expect(http.StatusConflict, run, saying("two"))
	a.with(keyHeader, strings.Repeat("k", maxKeyBytes+1)).expect(http.StatusUnprocessableEntity, run, saying("one"))
}

func TestUsersDoNotShareKeys(t *testing.T) {
	t.Parallel()
	a := guarded(t, owners).with(keyHeader, "same")
	made := map[string]bool{}
	for _, user := range []string{"ann", "bob", "ann", "bob"} {
		signedIn := a.with("Authorization", "User "+user)
		made[signedIn.ok("POST /threads", "").Get("thread_id").Str] = true
		a.has(signedIn.ok("POST /runs/wait", `{"assistant_id":"who","input":{}}`), "seen.user.Identity", `"`+user+`"`)
	}
	if len(made) != 2 {
		t.Errorf("two users made the threads %v", made)
	}
}
