package coordinator_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/graph"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	"github.com/stepmesh/stepmesh/nodeworker"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/stepmeshtest"
	"github.com/stepmesh/stepmesh/tool"
)

func rawAPI(t *testing.T, mesh *stepmeshtest.Mesh) pb.CoordinatorServiceClient {
	conn := ok(rpc.DialAny(mesh.Address))
	t.Cleanup(func() { _ = conn.Close() })
	return pb.NewCoordinatorServiceClient(conn)
}

func exportAll(t *testing.T, mesh *stepmeshtest.Mesh) *bytes.Reader {
	var threads []string
	for _, thread := range collect(mesh.Threads(t.Context(), client.ThreadFilter{})) {
		threads = append(threads, thread.GetId())
	}
	var archive bytes.Buffer
	ok(mesh.Export(t.Context(), &archive, threads, client.ExportOptions{Shared: true, Secrets: true}))
	return bytes.NewReader(archive.Bytes())
}

// furnish gives a namespace that serves payment one of everything, and more items than a part holds.
func furnish(t *testing.T, mesh *stepmeshtest.Mesh) (items int) {
	ctx := t.Context()
	api := rawAPI(t, mesh)
	pause(t, mesh, "paused", "EUR")
	ok(mesh.PutThread(ctx, "paused", client.ThreadSettings{Metadata: map[string]any{"owner": "ada"}}))
	tool := &pb.ToolSpec{Name: "look", InputSchema: []byte(`{"type":"object"}`)}
	ok(api.RegisterTools(ctx, &pb.RegisterToolsRequest{Tools: []*pb.ToolSpec{tool}}))
	ok(api.CreateAssistant(ctx, &pb.CreateAssistantRequest{Assistant: &pb.Assistant{Id: "clerk", Graph: "pay"}}))
	ok(api.UpdateAssistant(ctx, &pb.UpdateAssistantRequest{Assistant: &pb.Assistant{Id: "clerk", Name: "Second"}}))
	for items = 0; items < 520; items++ {
		ttl := time.Duration(items%2) * time.Hour
		if err := mesh.Store().Put(ctx, []string{"users"}, fmt.Sprint(items), items, ttl); err != nil {
			t.Fatal(err)
		}
	}
	return items
}

// survey is what clients can see of a furnished namespace.
func survey(t *testing.T, mesh *stepmeshtest.Mesh) string {
	ctx := t.Context()
	api := rawAPI(t, mesh)
	seen := []any{
		collect(mesh.Threads(ctx, client.ThreadFilter{Metadata: map[string]any{"owner": "ada"}})),
		collect(mesh.History(ctx, "paused", client.HistoryOptions{})),
		collect(mesh.Runs(ctx, "paused")),
		ok(mesh.Spec(ctx, "pay", "")),
		ok(mesh.Tools(ctx)).GetTools(),
		ok(api.ListAssistants(ctx, &pb.ListAssistantsRequest{})),
		ok(api.ListAssistants(ctx, &pb.ListAssistantsRequest{VersionsOf: "clerk"})),
		ok(api.SearchItems(ctx, &pb.SearchItemsRequest{
			Query: &pb.ItemQuery{PathPrefix: []string{"users"}, Limit: 1000, Refresh: pb.Refresh_REFRESH_NEVER},
		})),
	}
	return string(ok(json.Marshal(seen)))
}

func TestANamespaceMovesThroughEveryStore(t *testing.T) {
	t.Parallel()
	from := stepmeshtest.StartWith(t, stepmeshtest.Config{Redis: testenv.Redis(t).URL}, payment())
	items := furnish(t, from)
	want := survey(t, from)
	for _, name := range []string{"approve", "look", "Second", `"519"`} {
		equal(t, "whether the survey shows "+name, strings.Contains(want, name), true)
	}
	for i, config := range []stepmeshtest.Config{
		{Postgres: testenv.Postgres(t).URL},
		{},
		{Postgres: testenv.Postgres(t).URL},
		{Redis: testenv.Redis(t).URL},
	} {
		archive := exportAll(t, from)
		to := stepmeshtest.StartWith(t, config)
		done := ok(to.Import(t.Context(), archive, archive.Size(), client.ImportOptions{Restore: true}))
		const graphToolAndAssistant = 3
		equal(t, "the count of shared records", done.Shared, items+graphToolAndAssistant)
		equal(t, fmt.Sprint("whether all is the same after move ", i), survey(t, to) == want, true)
		from = to
	}

	// This mesh's worker has registered the graph already, and it has an item of its own.
	last := stepmeshtest.Start(t, payment())
	if err := last.Store().Put(t.Context(), []string{"users"}, "7", "mine", 0); err != nil {
		t.Fatal(err)
	}
	archive := exportAll(t, from)
	done := ok(last.Import(t.Context(), archive, archive.Size(), client.ImportOptions{}))
	equal(t, "the count of names that were taken", done.SharedSkipped, 2)
	var kept string
	ok(last.Store().Get(t.Context(), []string{"users"}, "7", &kept))
	equal(t, "its own item", kept, "mine")
	equal(t, "the context", charged(t, last, client.Request{Thread: "paused", Resume: "yes"}), "in EUR")
}

func TestWhatIsImportedStillExpires(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	from := stepmeshtest.Start(t)
	server := testenv.Postgres(t)
	to := stepmeshtest.StartWith(t, stepmeshtest.Config{Postgres: server.URL})
	count := func(table string) string {
		return ok(server.Query(ctx, `SELECT count(*) FROM stepmesh.entries JOIN stepmesh.tables ON id = table_id
			WHERE name LIKE '%:`+table+`'`))
	}
	ok(from.PutThread(ctx, "brief", client.ThreadSettings{Retention: &pb.Retention{Ttl: durationpb.New(time.Hour)}}))
	if err := from.Store().Put(ctx, []string{"users"}, "brief", 1, time.Hour); err != nil {
		t.Fatal(err)
	}
	archive := exportAll(t, from)
	ok(to.Import(ctx, archive, archive.Size(), client.ImportOptions{}))
	equal(t, "the count of jobs", count(records.DueTable), "2")
}

func TestABadSharedRecordKeepsItsWholePartOut(t *testing.T) {
	t.Parallel()
	from := stepmeshtest.Start(t, payment())
	furnish(t, from)
	stream := ok(rawAPI(t, from).ExportShared(t.Context(), &pb.ExportSharedRequest{}))
	// A graph, a tool, an assistant and an item.
	sound := &pb.SharedPart{Records: ok(stream.Recv()).GetPart().GetRecords()[:4]}
	to := stepmeshtest.Start(t)
	api := rawAPI(t, to)
	for name, spoil := range map[string]func(*pb.SharedRecord){
		"no record":   func(r *pb.SharedRecord) { r.Record = nil },
		"no kind":     func(r *pb.SharedRecord) { r.Kind = 99 },
		"another key": func(r *pb.SharedRecord) { r.Record.Key = []byte("g/other") },
		"flipped bit": func(r *pb.SharedRecord) { r.Record.Value[len(r.Record.Value)-1] ^= 1 },
		"stray attachment": func(r *pb.SharedRecord) {
			r.Attached = append(r.Attached, r.Record)
			if r.GetKind() == pb.SharedKind_SHARED_KIND_TOOL || r.GetKind() == pb.SharedKind_SHARED_KIND_ITEM {
				r.Record = nil // theirs are never stored under a key of the sender's choice
			}
		},
	} {
		for i := range sound.GetRecords() {
			part := proto.CloneOf(sound)
			spoil(part.GetRecords()[i])
			_, err := api.ImportShared(t.Context(), &pb.ImportSharedRequest{Part: part})
			equal(
				t,
				fmt.Sprint("the code for ", name, " in record ", i),
				fault.Of(err).GetCode(),
				fault.InvalidArgument,
			)
		}
	}
	equal(t, "the count of graphs", len(ok(to.Graphs(t.Context()))), 0)
	ok(api.ImportShared(t.Context(), &pb.ImportSharedRequest{Part: sound}))
	equal(t, "the count of graphs", len(ok(to.Graphs(t.Context()))), 1)
}

// keyed asks twice inside a subgraph, and shows its idempotency key in each question and in its result.
func keyed() *graph.Graph {
	ask := func(ctx context.Context, _ *state) (graph.Update, error) {
		key := graph.Info(ctx).TaskID
		for range 2 {
			if _, err := graph.Interrupt[string](ctx, key); err != nil {
				return nil, err
			}
		}
		return logged(key), nil
	}
	outer := graph.New[state]("keyed")
	outer.Subgraph("inner", chain("inner", "ask", ask).MustCompile())
	outer.Edge(graph.Start, "inner")
	return outer.MustCompile()
}

func TestCallsOfACopysPendingTaskGetKeysOfTheirOwn(t *testing.T) {
	t.Parallel()
	key := func(ctx context.Context, _ struct{}) (string, error) { return graph.Info(ctx).TaskID, nil }
	pay := func(ctx context.Context, _ *state) (graph.Update, error) {
		if _, err := graph.Interrupt[string](ctx, "Pay?"); err != nil {
			return nil, err
		}
		result, err := tool.Call(ctx, "key", struct{}{}).Get(ctx)
		return logged(result.Text()), err
	}
	mesh := stepmeshtest.Start(t, chain("g", "pay", pay).MustCompile())
	mesh.Serve(t, nodeworker.Config{Tools: []*tool.Tool{tool.New("key", "", key)}})
	invoke(t, mesh, client.Request{Graph: "g", Thread: "original", Input: state{}})
	ok(mesh.CopyThread(t.Context(), "original", "copy"))

	original := invoke(t, mesh, client.Request{Thread: "original", Resume: "yes"}).Output.Log[0]
	copied := invoke(t, mesh, client.Request{Thread: "copy", Resume: "yes"}).Output.Log[0]
	if original == "" || copied == "" || original == copied {
		t.Errorf("the original's call has the key %q, and the copy's has %q", original, copied)
	}
}

func TestPendingTasksOfACopyGetKeysOfTheirOwnUnlessItIsARestore(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	home := stepmeshtest.Start(t, keyed())
	invoke(t, home, client.Request{Graph: "keyed", Thread: "original", Input: state{}})
	ok(home.CopyThread(ctx, "original", "copy"))
	ok(home.CopyThread(ctx, "copy", "copy of the copy"))
	archive := exportAll(t, home)
	imported := stepmeshtest.Start(t, keyed())
	ok(imported.Import(ctx, archive, archive.Size(), client.ImportOptions{}))
	restored := stepmeshtest.Start(t, keyed())
	ok(restored.Import(ctx, archive, archive.Size(), client.ImportOptions{Restore: true}))

	keyOf := func(mesh *stepmeshtest.Mesh, thread string) string {
		asked := invoke(t, mesh, client.Request{Thread: thread, Resume: "1"}).Run.GetInterrupts()[0].GetValue()
		key := invoke(t, mesh, client.Request{Thread: thread, Resume: "2"}).Output.Log[0]
		equal(t, "the key after a resume", `"`+key+`"`, string(asked))
		return key
	}
	distinct := map[string]bool{}
	for _, thread := range []string{"original", "copy", "copy of the copy"} {
		key := keyOf(home, thread)
		equal(t, "the restored key of "+thread, keyOf(restored, thread), key)
		distinct[key] = true
		distinct[keyOf(imported, thread)] = true
	}
	equal(t, "the count of different keys", len(distinct), 6)

	later := invoke(t, home, client.Request{Thread: "copy", Input: state{}}).Run.GetInterrupts()[0]
	equal(t, "the key of a later task", string(later.GetValue()), `"`+later.GetTaskId()+`"`)
}
