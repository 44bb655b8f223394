package demo

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/stepmesh/stepmesh/client"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

type fields = map[string]any

// seed adds what the console's views show. A thread that exists is left as it is, and all else is added only along
// with the first thread, so that what a person has deleted stays deleted.
func seed(ctx context.Context, running *sync.WaitGroup, mesh client.Config) error {
	c, err := client.New(mesh)
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()
	webhook, err := receiveWebhooks(ctx, running)
	if err != nil {
		return err
	}
	for i, request := range examples(webhook) {
		_, err = c.Thread(ctx, request.Thread)
		if client.Code(err) == fault.NotFound {
			err = startExample(ctx, c, request)
			if err == nil && i == 0 {
				err = seedShared(ctx, c)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func examples(webhook string) []client.Request {
	says := func(text string) fields { return fields{"messages": text} }
	complaint := says("The lamp in order A1 arrived broken. Can I have a refund?")
	return []client.Request{
		{Graph: "counter", Thread: "count-to-five", Input: fields{"to": 5}},
		{Graph: "shipping", Thread: "parcel-c3", Input: fields{"order": "C3", "country": "Germany"}, Webhook: webhook},
		{Graph: "shipping", Thread: "parcel-b2", Input: fields{"order": "B2", "country": "FR"}},
		{Graph: "research", Thread: "tidal-power", Input: fields{"topic": "Tidal power"}},
		{Graph: "analyst", Thread: "open-orders", Input: says("Write a report on the open orders.")},
		{Graph: "support", Thread: "order-b2", Input: says("Where is my order B2?"), Metadata: fields{"ticket": 1042}},
		{Graph: "support", Thread: "refund-a1", Input: complaint},
	}
}

func startExample(ctx context.Context, c *client.Client, request client.Request) error {
	_, err := c.Start(ctx, request)
	if client.Code(err) == fault.InvalidArgument && request.Webhook != "" {
		// The mesh has been told to call no loopback address.
		request.Webhook = ""
		_, err = c.Start(ctx, request)
	}
	return err
}

func seedShared(ctx context.Context, c *client.Client) error {
	_, err := c.CreateSchedule(ctx, client.Schedule{
		ID:          "morning-report",
		Cron:        "0 8 * * MON-FRI",
		KeepThreads: true,
		Run:         client.Request{Graph: "analyst", Input: fields{"messages": "Write a report on the open orders."}},
	})
	if client.Code(err) == fault.AlreadyExists {
		err = nil
	}
	limit := client.Limit{Name: "lookups", Tool: lookUpOrder.Name, Total: client.Allowance{Concurrency: 8}}
	const forever = 0
	return cmp.Or(err, c.SetLimit(ctx, limit),
		c.Store().Put(ctx, []string{"customers", "ada"}, "profile", fields{"plan": "pro", "country": "DE"}, forever),
		c.Store().Put(ctx, []string{"customers", "grace"}, "profile", fields{"plan": "free", "country": "FR"}, forever),
		c.Store().Put(ctx, []string{"policies"}, "refunds", fields{"text": "Broken items are refunded."}, forever))
}

// receiveWebhooks accepts every request on a loopback port until ctx ends, and gives its URL.
func receiveWebhooks(ctx context.Context, running *sync.WaitGroup) (string, error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	accept := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	server := &http.Server{Handler: accept, ReadHeaderTimeout: time.Minute}
	running.Go(func() { _ = server.Serve(listener) }) // it ends when it is closed
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return "http://" + listener.Addr().String(), nil
}
