package httpapi

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/transport/budget"
)

const smallBudget = 16 << 20

func withSmallBudget(t *testing.T) api {
	return start(t, coordinator.Config{MaxBytes: 2 << 20, MaxActiveBytes: smallBudget}, graphs()...)
}

func TestRepliesLargerThanTheBudgetAreStreamed(t *testing.T) {
	t.Parallel()
	a := withSmallBudget(t)
	const entries = 60
	large := strings.Repeat("x", 2*smallBudget/entries)
	first := a.thread()
	a.ok("POST "+first+"/runs/wait", saying("hello", fmt.Sprintf(`"context":{"text":%q}`, large)))
	for i := range entries {
		a.ok("POST "+first+"/copy", "")
		a.expect(http.StatusNoContent, "PUT /store/items",
			fmt.Sprintf(`{"namespace":["n"],"key":"%d","value":{"text":%q}}`, i, large))
	}
	for range entries {
		a.ok("POST "+first+"/state", `{"values":{"messages":[{"type":"human","content":"more"}]}}`)
	}
	for request, path := range map[string]string{
		"POST " + first + "/history": "#.values.seen.text",
		"POST /threads/search":       "#.values.seen.text",
		"POST /store/items/search":   "items.#.value.text",
	} {
		whole := 0
		for _, text := range a.ok(request, fmt.Sprintf(`{"limit":%d}`, entries)).Get(path).Array() {
			if text.Str == large {
				whole++
			}
		}
		if whole != entries {
			t.Errorf("%s gave %d whole entries", request, whole)
		}
	}
}

func TestABodyWithNoRoomIsToldToRetryWhileSmallRunsGoOn(t *testing.T) {
	t.Parallel()
	a := withSmallBudget(t)
	var ends []func()
	for taken := true; taken; {
		ctx, end := a.mesh.Coordinator.Hooks().Meter(t.Context(), "default")
		ends = append(ends, end)
		taken = budget.Of(ctx).Try(2 << 20)
	}
	large := saying(strings.Repeat("x", 512<<10))
	refused := a.send("POST /runs/wait", large)
	if refused.status != http.StatusTooManyRequests || refused.header.Get("Retry-After") == "" {
		t.Errorf("got %d, with %v", refused.status, refused.header)
	}
	for _, request := range []string{"POST /runs/batch", "POST /mcp", "POST /a2a/chat"} {
		a.expect(http.StatusTooManyRequests, request, large)
	}
	socket, _ := a.dial(a.thread())
	socket.ask("run.start", large, "unknown_error")
	socket.ask("run.start", saying("small"), "success")
	a.has(a.ok("POST /runs/wait", saying("small")), "messages.1.content", `"small"`)
	for _, end := range ends {
		end()
	}
	a.has(a.ok("POST /runs/wait", large), "messages.#", "2")
}

func TestClientsThatDoNotReadStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	const large = 8 << 20 // more than a socket takes unread
	a := start(t, coordinator.Config{MaxBytes: 2 * large, MaxActiveBytes: 16 * large}, graphs()...)
	state := fields{"seen": strings.Repeat("x", large)}
	_, err := a.mesh.UpdateState(t.Context(), "t", client.Edit{Graph: "chat", AsNode: "reply", Values: state})
	must(t, err)
	statuses := make(chan int, 20)
	for range cap(statuses) {
		go func() { statuses <- a.send("POST /threads/t/history", "").status }()
	}
	refusals := 0
	for range cap(statuses) {
		if status := <-statuses; status == http.StatusTooManyRequests {
			refusals++
		}
	}
	// Each reply is counted three times over.
	if served := cap(statuses) - refusals; served == 0 || 3*large*served > 16*large {
		t.Errorf("%d replies are in memory", served)
	}
	a.has(a.ok("POST /runs/wait", saying("small")), "messages.1.content", `"small"`)
}

func TestTooManyOptionsAreRefusedUndecoded(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	many := "[" + strings.Repeat(`"",`, maxEntries) + `""]`
	for _, option := range []string{"stream_mode", "STREAM_MODE", "interrupt_before"} {
		refusal := a.expect(http.StatusUnprocessableEntity, "POST /runs/wait",
			saying("hello", fmt.Sprintf("%q:%s", option, many)))
		if !strings.Contains(refusal.Raw, "100000 entries") {
			t.Errorf("%s: %s", option, refusal.Raw)
		}
	}
	// A user's own values are not options.
	a.has(a.ok("POST /runs/wait", saying("hello", `"context":{"list":`+many+"}")), "seen.list.#", "100001")
}
