package tickets

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/queues"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const namespace = "default"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func publisherAt(t *testing.T, url string) *Publisher {
	t.Helper()
	p, err := NewPublisher(Server{URL: url}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

func tools(count int) []queues.Queue {
	var all []queues.Queue
	for i := range count {
		all = append(all, queues.Queue{Namespace: namespace, Pool: "tools", Name: fmt.Sprint("tool", i), Tool: true})
	}
	return all
}

func ensureEventually(t *testing.T, p *Publisher, wanted []queues.Queue) {
	t.Helper()
	testenv.Eventually(t, func(ctx context.Context) error {
		_, err := p.Ensure(ctx, wanted)
		return err
	})
}

// requireDelivery sends a ticket through a queue.
func requireDelivery(t *testing.T, p *Publisher, q queues.Queue) {
	t.Helper()
	testenv.Eventually(t, func(ctx context.Context) error {
		p.Publish(q.Subject(), &pb.Ticket{Owner: "me"})
		consumer, err := p.js.Consumer(ctx, queues.StreamName(namespace), q.Consumer())
		if err != nil {
			return err
		}
		_, err = consumer.Next(jetstream.FetchMaxWait(time.Second))
		return err
	})
}

func infoOf(t *testing.T, p *Publisher) *jetstream.StreamInfo {
	t.Helper()
	opened, err := p.js.Stream(t.Context(), queues.StreamName(namespace))
	must(t, err)
	return opened.CachedInfo()
}

// The official Helm chart sets max_memory_store to 0, with or without a cluster.
func TestQueuesAreInFilesIfNATSHasNoMemoryStore(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size, " servers"), func(t *testing.T) {
			config := filepath.Join(t.TempDir(), "nats.conf")
			must(t, os.WriteFile(config, []byte("jetstream { max_memory_store: 0, max_file_store: 1Gi }"), 0o600))
			first := "nats://" + testenv.Address(t)
			var url string
			for i := range size {
				args := []string{"--config", config}
				if size > 1 {
					route := "nats://" + testenv.Address(t)
					if i == 0 {
						route = first
					}
					args = append(args, "--cluster_name", "chart", "--cluster", route, "--routes", first)
				}
				url = testenv.NATS(t, args...).URL
			}
			p := publisherAt(t, url)
			if size > 1 {
				// An earlier release has left a stream in memory, which a cluster accepts and cannot use.
				testenv.Eventually(t, func(ctx context.Context) error {
					_, err := p.streamOf(namespace).createWith(ctx, size, jetstream.MemoryStorage)
					return err
				})
			}
			wanted := tools(1)
			ensureEventually(t, p, wanted)
			requireDelivery(t, p, wanted[0])
			if storage := infoOf(t, p).Config.Storage; storage != jetstream.FileStorage {
				t.Errorf("the stream's storage is %v", storage)
			}
		})
	}
}

func TestAStreamOfAnEarlierReleaseOutgrowsTheDefaultLimitOnConsumers(t *testing.T) {
	p := publisherAt(t, testenv.NATS(t).URL)
	earlier, err := p.js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: queues.StreamName(namespace), Subjects: []string{queues.SubjectPrefix(namespace) + "*"},
		Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage, NoAck: true,
		MaxAge: 2 * time.Minute, MaxMsgs: 1 << 20, Discard: jetstream.DiscardNew,
	})
	must(t, err)
	wanted := tools(1100)
	_, err = p.Ensure(t.Context(), wanted)
	must(t, err)
	requireDelivery(t, p, wanted[len(wanted)-1])
	if info := infoOf(t, p); info.State.Consumers != len(wanted) || !info.Created.Equal(earlier.CachedInfo().Created) {
		t.Errorf("the stream has %d consumers, and was made at %v", info.State.Consumers, info.Created)
	}
	lost, err := p.Ensure(t.Context(), wanted)
	if lost || err != nil {
		t.Errorf("with nothing missing, lost is %t and the error %v", lost, err)
	}
}

func TestARefusedQueueDoesNotHoldUpTheOthers(t *testing.T) {
	p := publisherAt(t, testenv.NATS(t).URL)
	wanted := tools(3)
	ensureEventually(t, p, wanted[:1])
	// A work queue allows one consumer for each subject.
	_, err := p.js.CreateConsumer(t.Context(), queues.StreamName(namespace),
		jetstream.ConsumerConfig{Durable: "stray", FilterSubject: wanted[1].Subject()})
	must(t, err)
	lost, err := p.Ensure(t.Context(), wanted)
	var missing *queues.MissingError
	if !lost || !errors.As(err, &missing) || len(missing.Queues) != 1 || missing.Queues[0] != wanted[1] {
		t.Fatalf("lost is %t, and the error %v", lost, err)
	}
	requireDelivery(t, p, wanted[2])
}

func TestOnlyAnUnbrokenSeriesOfFailuresReplacesAStream(t *testing.T) {
	p := publisherAt(t, testenv.NATSCluster(t).URL)
	wanted := tools(1)
	ensureEventually(t, p, wanted)
	created := infoOf(t, p).Created
	p.electionWithin = 200 * time.Millisecond
	expired, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	for range 2 {
		if _, err := p.Ensure(expired, wanted); err == nil {
			t.Fatal("a look that timed out gave no error")
		}
		time.Sleep(2 * p.electionWithin)
	}
	if v := p.streamOf(namespace).vacancy; v.first.IsZero() || !v.first.Equal(v.last) {
		t.Errorf("two failures far apart count as a series from %v to %v", v.first, v.last)
	}
	ensureEventually(t, p, wanted)
	if !infoOf(t, p).Created.Equal(created) {
		t.Error("a healthy stream was made anew")
	}
}
