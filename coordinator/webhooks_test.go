package coordinator_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
)

type posted struct {
	header http.Header
	body   []byte
}

func (p posted) payload() (fields struct {
	Status string `json:"status"`
	Paused bool   `json:"paused"`
	Values state  `json:"values"`
	RunID  string `json:"run_id"`
	Error  struct {
		Message string `json:"message"`
	} `json:"error"`
},
) {
	if err := json.Unmarshal(p.body, &fields); err != nil {
		panic(err)
	}
	return fields
}

func (p posted) isSignedWith(secret string) bool {
	return ok(standard.NewWebhook(secret)).Verify(p.body, p.header) == nil
}

// receiver answers with its statuses in turn, and then with 200.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	statuses []int
	posts    []posted
}

func newReceiver(t *testing.T, statuses ...int) *receiver {
	r := &receiver{statuses: statuses}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.posts = append(r.posts, posted{request.Header, ok(io.ReadAll(request.Body))})
		if len(r.posts) <= len(r.statuses) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(r.statuses[len(r.posts)-1])
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) all() []posted {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.posts
}

func deliveries(t *testing.T, mesh *stepmeshtest.Mesh, thread string) []*pb.Delivery {
	t.Helper()
	return collect(mesh.Deliveries(t.Context(), client.DeliveryQuery{Thread: thread}))
}

func TestAWebhookHearsOfEachPauseAndEnd(t *testing.T) {
	t.Parallel()
	var l ledger
	fails := func(context.Context, *state) (graph.Update, error) { return nil, errors.New("out of stock") }
	asks := asksWithin(graph.Deadline{After: time.Hour, Default: "no"})
	mesh := stepmeshtest.Start(t,
		chain("g", "first", l.logs, "ask", asks).MustCompile(), chain("bad", "fail", fails).MustCompile())
	to := newReceiver(t)
	first := invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}, Webhook: to.URL + "/?key=secret"})
	mesh.Skip(t, 2*time.Hour)
	_ = invokeErr(t, mesh, client.Request{Graph: "bad", Input: state{Note: "n"}, Webhook: to.URL})
	mesh.Skip(t, time.Hour)

	posts := to.all()
	equal(t, "posts", len(posts), 3)
	paused := posts[0].payload()
	equal(t, "the pause", []any{paused.RunID, paused.Status, paused.Paused, paused.Values.Log},
		[]any{first.Run.GetId(), "success", true, []string{"first"}})
	ended := posts[1].payload()
	equal(
		t,
		"the end",
		[]any{ended.Status, ended.Paused, ended.Values.Log},
		[]any{"success", false, []string{"first", "no"}},
	)
	failed := posts[2].payload()
	equal(
		t,
		"the failure",
		[]any{failed.Status, failed.Values.Note, strings.HasSuffix(failed.Error.Message, "out of stock")},
		[]any{"error", "n", true},
	)
	equal(t, "signed", posts[0].isSignedWith(ok(mesh.WebhookSecret(t.Context()))), true)

	listed := deliveries(t, mesh, "t")
	equal(t, "listed", []any{len(listed), listed[1].GetId(), listed[1].GetOrigin(), listed[1].GetStatus()},
		[]any{2, posts[0].header.Get("Webhook-Id"), to.URL, pb.DeliveryStatus_DELIVERY_STATUS_DELIVERED})
	equal(t, "all deliveries, with that of a thread that has gone", len(deliveries(t, mesh, "")), 3)
	mesh.Skip(t, day)
	equal(t, "deliveries a day later", len(deliveries(t, mesh, "")), 0)
}

func TestAWebhookIsRetriedGivenUpAndSentAgain(t *testing.T) {
	t.Parallel()
	var l ledger
	mesh := stepmeshtest.Start(t, chain("g", "only", l.logs).MustCompile())
	to := newReceiver(t, 500, 404, 307, 500, 500, 500, 500, 500, 500, 500, 503)
	invoke(t, mesh, client.Request{Graph: "g", Thread: "t", Input: state{}, Webhook: to.URL})
	mesh.Skip(t, 10*time.Minute)
	equal(t, "tries in ten minutes", len(to.all()), 5)
	mesh.Skip(t, 2*day)
	given := deliveries(t, mesh, "t")[0]
	equal(t, "given up", []any{given.GetStatus(), given.GetTries(), given.GetLastFailure(), len(to.all())},
		[]any{pb.DeliveryStatus_DELIVERY_STATUS_FAILED, uint32(11), "the response was 503", 11})

	former := ok(mesh.WebhookSecret(t.Context()))
	current := "whsec_" + base64.StdEncoding.EncodeToString([]byte("twenty-four bytes or a few more"))
	refused(t, mesh.SetWebhookSecret(t.Context(), "short"), fault.InvalidArgument, "whsec_")
	equal(t, "error", mesh.SetWebhookSecret(t.Context(), current), nil)
	equal(t, "error", mesh.DeleteThread(t.Context(), "t"), nil)
	ok(mesh.Resend(t.Context(), given.GetId()))
	mesh.Skip(t, 23*time.Hour)
	ok(mesh.Resend(t.Context(), given.GetId()))
	mesh.Skip(t, 2*time.Hour)
	ok(mesh.Resend(t.Context(), given.GetId()))
	mesh.Skip(t, time.Second)
	sooner := to.all()[11]
	later := to.all()[13]
	equal(t, "id", later.header.Get("Webhook-Id"), given.GetId())
	equal(t, "log", later.payload().Values.Log, []string{"only"})
	equal(
		t,
		"signatures",
		[]bool{
			sooner.isSignedWith(former),
			sooner.isSignedWith(current),
			later.isSignedWith(former),
			later.isSignedWith(current),
		},
		[]bool{true, true, false, true},
	)
	_, err := mesh.Resend(t.Context(), "nothing")
	refused(t, err, fault.NotFound)
}

func TestABackupHasTheSecretAndWhatIsUndelivered(t *testing.T) {
	t.Parallel()
	var l ledger
	g := chain("g", "first", l.logs).MustCompile()
	from := stepmeshtest.Start(t, g)
	accepting := newReceiver(t)
	refusing := newReceiver(t, http.StatusGone)
	invoke(t, from, client.Request{Graph: "g", Thread: "a", Input: state{}, Webhook: accepting.URL})
	invoke(t, from, client.Request{Graph: "g", Thread: "b", Input: state{}, Webhook: refusing.URL})
	from.Skip(t, time.Minute)
	secret := ok(from.WebhookSecret(t.Context()))

	restore := func(options client.ExportOptions) *stepmeshtest.Mesh {
		var file bytes.Buffer
		ok(from.Export(t.Context(), &file, nil, options))
		to := stepmeshtest.Start(t)
		ok(to.Import(t.Context(), bytes.NewReader(file.Bytes()), int64(file.Len()), client.ImportOptions{}))
		return to
	}
	plain := restore(client.ExportOptions{Shared: true})
	equal(t, "a plain export's deliveries", len(deliveries(t, plain, "")), 0)
	equal(t, "a plain export has the secret", ok(plain.WebhookSecret(t.Context())) == secret, false)

	to := restore(client.ExportOptions{Shared: true, Secrets: true})
	equal(t, "deliveries", len(deliveries(t, to, "")), 1)
	ok(to.Resend(t.Context(), deliveries(t, to, "b")[0].GetId()))
	to.Skip(t, time.Minute)
	posts := refusing.all()
	equal(
		t,
		"the second post",
		[]any{posts[1].header.Get("Webhook-Id"), posts[1].payload(), posts[1].isSignedWith(secret)},
		[]any{posts[0].header.Get("Webhook-Id"), posts[0].payload(), true},
	)
}
