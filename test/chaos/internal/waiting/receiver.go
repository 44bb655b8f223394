package waiting

import (
	"context"
	"encoding/json"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/stepmesh/stepmesh/internal/transport/rpc"
)

// receiver takes webhooks on loopback. It refuses the first try of every third delivery.
type receiver struct {
	*httptest.Server
	verifier *standard.Webhook

	mu      sync.Mutex
	refused map[string]bool
	// taken holds, by run, the ids of its deliveries.
	taken map[string]map[string]bool
}

func startReceiver(secret string) (*receiver, error) {
	verifier, err := standard.NewWebhook(secret)
	if err != nil {
		return nil, err
	}
	r := &receiver{verifier: verifier, refused: map[string]bool{}, taken: map[string]map[string]bool{}}
	r.Server = httptest.NewServer(r)
	return r, nil
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var payload struct {
		Run string `json:"run_id"`
	}
	body, err := io.ReadAll(request.Body)
	if err == nil {
		err = r.verifier.Verify(body, request.Header)
	}
	if err == nil {
		err = json.Unmarshal(body, &payload)
	}
	id := request.Header.Get(standard.HeaderWebhookID)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || crc32.ChecksumIEEE([]byte(id))%3 == 0 && !r.refused[id] {
		r.refused[id] = true
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	if r.taken[payload.Run] == nil {
		r.taken[payload.Run] = map[string]bool{}
	}
	r.taken[payload.Run][id] = true
}

// await fills in the deliveries of some runs, until each has one or ctx ends.
func (r *receiver) await(ctx context.Context, byRun map[string]map[string]bool) {
	for {
		missing := 0
		r.mu.Lock()
		for run := range byRun {
			byRun[run] = maps.Clone(r.taken[run])
			if len(byRun[run]) == 0 {
				missing++
			}
		}
		r.mu.Unlock()
		if missing == 0 || !rpc.Sleep(ctx, pause) {
			return
		}
	}
}
