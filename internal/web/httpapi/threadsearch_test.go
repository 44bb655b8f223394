package httpapi

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/coordinator"
	"github.com/stepmesh/stepmesh/internal/access"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/security"
)

// searchTally counts the threads that searches have fetched from the coordinator.
type searchTally struct {
	pb.CoordinatorServiceClient
	threads atomic.Int64
}

func (s *searchTally) SearchThreads(
	ctx context.Context, request *pb.SearchThreadsRequest, options ...grpc.CallOption,
) (*pb.SearchThreadsResponse, error) {
	response, err := s.CoordinatorServiceClient.SearchThreads(ctx, request, options...)
	s.threads.Add(int64(len(response.GetThreads())))
	return response, err
}

// tallied serves the API of a's mesh again, through a tally.
func (a api) tallied() (api, *searchTally) {
	keys, err := access.Load(security.Config{}, slog.Default())
	must(a, err)
	conn, err := rpc.Dial(a.mesh.Address)
	must(a, err)
	tally := &searchTally{CoordinatorServiceClient: pb.NewCoordinatorServiceClient(conn)}
	mux := http.NewServeMux()
	Mount(mux, Config{Coordinator: tally, Keys: keys, Hooks: a.mesh.Coordinator.Hooks()})
	server := httptest.NewServer(mux)
	a.Cleanup(func() {
		server.Close()
		_ = conn.Close()
	})
	a.url = server.URL
	return a, tally
}

func TestSearchesAndCountsFetchOnlyWhatTheyReturn(t *testing.T) {
	t.Parallel()
	a, tally := guarded(t, owners).tallied()
	put := func(i int) {
		metadata := fields{"owner": []string{"ada", "bob"}[i%2], "tags": []int{i % 3}, "tens": i / 10}
		_, err := a.mesh.PutThread(t.Context(), fmt.Sprint(i), client.ThreadSettings{Metadata: metadata})
		must(t, err)
	}
	for i := range 60 {
		put(i)
	}
	put(10)
	put(4)
	ada := a.as("ada")
	for _, c := range []struct {
		request, body, want string
		// fetched is the most threads that may be fetched. A list in a filter has no index.
		fetched int64
	}{
		{"count", `{}`, `30`, 0},
		{"count", `{"status":"idle"}`, `30`, 0},
		{"count", `{"status":"busy"}`, `0`, 0},
		{"count", `{"metadata":{"tens":2}}`, `5`, 0},
		{"count", `{"metadata":{"owner":"bob"}}`, `0`, 30},
		{"count", `{"metadata":{"tags":[0]}}`, `10`, 30},
		{"count", `{"ids":["1","2"]}`, `1`, 0},
		{"search", `{"limit":3,"sort_by":"updated_at"}`, `["4","10","58"]`, 4},
		{"search", `{"limit":3,"sort_by":"state_updated_at","sort_order":"asc"}`, `["0","2","6"]`, 4},
		{"search", `{"limit":2,"offset":25,"sort_by":"updated_at"}`, `["12","8"]`, 3},
		{"search", `{"limit":2,"offset":1,"sort_order":"asc"}`, `["2","4"]`, 3},
		{"search", `{"limit":2,"offset":1,"metadata":{"tens":1},"sort_by":"updated_at"}`, `["18","16"]`, 3},
		{"search", `{"limit":2,"offset":1,"metadata":{"tags":[1]},"sort_by":"updated_at"}`, `["10","58"]`, 30},
		{"search", `{"limit":2,"offset":1,"metadata":{"owner":"bob"}}`, `[]`, 30},
		{"search", `{"limit":2,"offset":1,"sort_by":"thread_id","sort_order":"asc"}`, `["10","12"]`, 30},
	} {
		tally.threads.Store(0)
		got := ada.ok("POST /threads/"+c.request, c.body)
		if got.IsArray() {
			got = got.Get("#.thread_id")
		}
		if fetched := tally.threads.Load(); got.Raw != c.want || fetched > c.fetched {
			t.Errorf("%s %s fetched %d threads and gave %s, want %s", c.request, c.body, fetched, got.Raw, c.want)
		}
	}
	next := ada.send("POST /threads/search", `{"limit":2,"offset":25}`).header.Get("X-Pagination-Next")
	if next != "27" {
		t.Errorf("the next page starts at %q", next)
	}
}

func TestASearchExtractsPartsOfThreads(t *testing.T) {
	t.Parallel()
	a := start(t, coordinator.Config{}, graphs()...)
	a.ok("POST "+a.thread()+"/runs/wait", saying("hi"))
	found := a.ok("POST /threads/search", `{"select":["status"],"extract":{"a":"values.messages[-1].type",`+
		`"b":"metadata.graph_id","c":"values.messages[2]","d":"values.messages.x","e":"metadata[0]"}}`)
	a.has(found, "0", `{"status":"idle","extracted":{"a":"ai","b":"chat","c":null,"d":null,"e":null}}`)
}
