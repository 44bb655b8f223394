package soak

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/test/chaos/internal/mesh"
	"github.com/stepmesh/stepmesh/test/chaos/internal/workload"
)

// browse starts a client that does over HTTP what a chat's front end does, at each coordinator in turn.
func (l *load) browse(ctx context.Context, coordinators []mesh.Coordinator) {
	run := fmt.Sprintf(`{"assistant_id":%q,"input":{"seed":1},"if_not_exists":"create"}`, workload.FanOut)
	l.repeat(ctx, threadInterval, func(turn int, _ workload.Style) []workload.Run {
		root := "http://" + coordinators[turn%len(coordinators)].HTTP
		thread := fmt.Sprint(root, "/threads/web-", turn)
		item := fmt.Sprintf(`{"namespace":["notes"],"key":"%d","value":{"turn":%d},"ttl":0.2}`, turn, turn)
		for _, r := range []webRequest{
			{method: http.MethodPost, url: thread + "/runs/stream", body: run},
			{method: http.MethodPost, url: thread + "/history", body: "{}"},
			{method: http.MethodPost, url: thread + "/stream/events", body: `{"channels":["values"]}`, hangsUp: true},
			{method: http.MethodPost, url: root + "/threads/search", body: `{"sort_by":"updated_at"}`},
			{method: http.MethodPost, url: root + "/threads/count", body: "{}"},
			{method: http.MethodPut, url: root + "/store/items", body: item},
		} {
			if err := r.send(ctx); err != nil {
				return []workload.Run{{Err: err}}
			}
		}
		return []workload.Run{{}}
	})
}

type webRequest struct {
	method, url, body string
	// hangsUp leaves a reply that has no end unread.
	hangsUp bool
}

func (r webRequest) send(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, r.method, r.url, strings.NewReader(r.body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		complaint, _ := io.ReadAll(response.Body) // the status is enough without it
		return fmt.Errorf("%s answered %s: %.300s", r.url, response.Status, complaint)
	}
	if !r.hangsUp {
		_, err = io.Copy(io.Discard, response.Body)
	}
	return err
}
