package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	writeOp = `{"write":{"n":9007199254740993}}`
	good    = `{"name":"good","graph":{"channels":{"n":"sum"},"nodes":[{"name":"a","ops":[` + writeOp + `]}],` +
		`"edges":[["__start__","a"]]},` +
		`"script":[{"call":"invoke","input":{"n":0},"expect":{"values":{"n":9007199254740993},` +
		`"interrupts":[],"next":[],"steps":{"1":["a"]},"runs":{"a":1}}}]}`
)

const (
	exitPassed = 0
	exitFailed = 1
)

// variant is the good case with pairs of old and new text replaced.
func variant(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(good) }

// conform runs the command on a file of cases, and checks its status and its output.
func conform(ctx context.Context, t *testing.T, c command, cases []string, status int, summary string, says ...string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my cases.jsonl")
	if err := os.WriteFile(path, []byte(strings.Join(cases, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	c.Files = append(c.Files, path)
	c.Parallel = 2
	var out strings.Builder
	if got := c.run(ctx, &out, t.Output()); got != status || !strings.HasSuffix("\n"+out.String(), "\n"+summary+"\n") {
		t.Errorf("the status is %d; want %d, and the last line %q", got, status, summary)
	}
	for _, text := range says {
		if !strings.Contains(out.String(), text) {
			t.Errorf("the output lacks %q", text)
		}
	}
	if t.Failed() {
		t.Logf("the output:\n%s", &out)
	}
}

func TestCasesWithOneNamePassSideBySide(t *testing.T) {
	conform(t.Context(), t, command{}, []string{good, good}, exitPassed, "2 passed, 0 failed")
}

func TestARedisCanBeUsedAgain(t *testing.T) {
	redis := testenv.Redis(t)
	for range 2 {
		conform(t.Context(), t, command{Redis: redis.URL}, []string{good}, exitPassed, "1 passed, 0 failed")
	}
	if keys, err := redis.Do(t.Context(), "DBSIZE").Int(); err != nil || keys == 0 {
		t.Errorf("Redis holds %d keys: %v", keys, err)
	}
}

func TestAFalsifiedExpectationFails(t *testing.T) {
	cases := []string{
		good,
		variant(`"values":{"n":9007199254740993}`, `"values":{"n":9007199254740992}`),
		variant(`"runs":{"a":1}`, `"runs":{"a":2}`),
		variant(`"next":[],`, ``),
		variant(`"next":[]`, `"next":[],"error":"node_error"`),
	}
	conform(t.Context(), t, command{}, cases, exitFailed, "1 passed, 4 failed",
		"my cases.jsonl:2)\n"+`    call 0 (invoke) values: expected {"n":9007199254740992}, got {"n":9007199254740993}`,
		`runs: expected {"a":2}, got {"a":1}`,
		`next: expected nothing, got []`,
		`error: expected "node_error", got nothing`,
	)
}

func TestABadExpressionCannotPassForAFailOp(t *testing.T) {
	failing := func(op string) string {
		return variant(writeOp, op, `"values":{"n":9007199254740993},"interrupts":[],"next":[]`,
			`"error":"node_error","next":["a"]`)
	}
	conform(t.Context(), t, command{}, []string{failing(`{"fail":1}`), failing(`{"emit":{"$add":["x"]}}`)},
		exitFailed, "1 passed, 1 failed", `op 0 of node "a": $add: needs a number, not "x"`)
}

func TestAHungCaseFailsByTimeout(t *testing.T) {
	conform(t.Context(), t, command{Timeout: 500 * time.Millisecond}, []string{variant(writeOp, `{"sleep":3600000}`)},
		exitFailed, "0 passed, 1 failed", "the case did not finish in 500ms")
}

func TestWhatCannotBeReadFailsBesideTheRest(t *testing.T) {
	conform(t.Context(), t, command{Files: []string{filepath.Join(t.TempDir(), "absent.json")}},
		[]string{good, `{"name":]`}, exitFailed, "1 passed, 2 failed", "absent.json: no such file",
		"my cases.jsonl:2:9: invalid character ']'")
}

func TestCasesThatWereNotPlayedFail(t *testing.T) {
	conform(t.Context(), t, command{Redis: "not a URL"}, []string{good}, exitFailed, "0 passed, 1 failed")
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	conform(interrupted, t, command{}, []string{good}, exitFailed, "0 passed, 1 failed")
}
