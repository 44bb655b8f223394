package items_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/items"
	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/boltkv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/worker/hookhost"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const namespace = "default"

const (
	unsaid    = pb.Refresh_REFRESH_UNSPECIFIED
	always    = pb.Refresh_REFRESH_ALWAYS
	never     = pb.Refresh_REFRESH_NEVER
	unlessOff = pb.Refresh_REFRESH_UNLESS_OFF
)

var folder = []string{"memories"}

// rig is the embedded store with a hub of hooks. Its stores stand for coordinators: they share the
// storage, and no memory.
type rig struct {
	*testing.T
	*items.Store
	storage *fillable

	mu    sync.Mutex
	asked [][]string
	// during runs inside each call of the embedder that is not for a query.
	during func()
}

// fillable refuses all but urgent commits while it is full, as Redis does.
type fillable struct {
	kv.Store
	full atomic.Bool
}

func (f *fillable) Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome {
	if commit := ops[0].GetCommit(); f.full.Load() && commit != nil && !commit.GetUrgent() {
		return []*pb.Outcome{kv.Failure(fault.New(fault.StoreFull, "the store is full"))}
	}
	return f.Store.Do(ctx, ops...)
}

func newRig(t *testing.T) *rig {
	bolt, err := boltkv.Open(filepath.Join(t.TempDir(), "store"), boltkv.Options{NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = bolt.Close() })
	r := &rig{T: t, storage: &fillable{Store: bolt}}
	log := slog.New(slog.DiscardHandler)
	options := items.Options{DB: records.NewDB(r.storage), MaxBytes: 1 << 20, Hooks: hooks.NewHub(log), Log: log}
	options.Hooks.Projects.Open(options.DB)
	r.Store = items.New(options)
	return r
}

func (r *rig) another() *items.Store { return items.New(r.Options) }

// pipe is one end of a Host stream.
type pipe[Out, In any] struct {
	ctx context.Context
	out chan<- Out
	in  <-chan In
}

func (p pipe[Out, In]) Context() context.Context { return p.ctx }

func (p pipe[Out, In]) Send(message Out) error {
	select {
	case p.out <- message:
		return nil
	case <-p.ctx.Done():
		return p.ctx.Err()
	}
}

func (p pipe[Out, In]) Recv() (message In, err error) {
	select {
	case message = <-p.in:
		return message, nil
	case <-p.ctx.Done():
		return message, p.ctx.Err()
	}
}

func textIndex() *pb.StoreSettings {
	return &pb.StoreSettings{Index: &pb.StoreIndex{Dimensions: 3, Embedder: "words", Fields: []string{"text"}}}
}

// serve connects a worker that has the settings, and the embedder of embed.
func (r *rig) serve(settings *pb.StoreSettings) (stop func()) {
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	host := hookhost.New(hookhost.Options{
		Offer:  &pb.HookOffer{StartedAt: timestamppb.Now(), Project: &pb.Project{Store: settings}},
		Handle: r.embed,
		Log:    r.Options.Log,
		Open: func(ctx context.Context, _ string) (hookhost.Stream, error) {
			up := make(chan *pb.HostRequest)
			down := make(chan *pb.HostResponse)
			alone := func() (string, []*pb.Peer) { return "", nil }
			running.Go(func() { _ = r.Hooks.Host(ctx, pipe[*pb.HostResponse, *pb.HostRequest]{ctx, down, up}, alone) })
			return pipe[*pb.HostRequest, *pb.HostResponse]{ctx, up, down}, nil
		},
	})
	running.Go(func() { _ = host.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	r.Cleanup(stop)
	testenv.Eventually(r.T, func(context.Context) error {
		if !host.Connected() {
			return fmt.Errorf("the worker has not connected")
		}
		return nil
	})
	return stop
}

// embed counts three words. A text with FAIL, SHORT or NAN in it goes wrong in that way.
func (r *rig) embed(_ context.Context, call *pb.HookCall, _ func(*pb.HookResult) error) *pb.HookResult {
	if !call.GetEmbed().GetQueries() {
		r.mu.Lock()
		r.asked = append(r.asked, call.GetEmbed().GetTexts())
		during := r.during
		r.mu.Unlock()
		if during != nil {
			during()
		}
	}
	vectors := &pb.Vectors{}
	for _, text := range call.GetEmbed().GetTexts() {
		var vector []byte
		for _, word := range []string{"nut", "jazz", "rain"} {
			vector = binary.LittleEndian.AppendUint32(vector, math.Float32bits(float32(strings.Count(text, word))))
		}
		switch {
		case strings.Contains(text, "FAIL"):
			return &pb.HookResult{Kind: &pb.HookResult_Error{Error: &pb.Error{Message: "the provider refused"}}}
		case strings.Contains(text, "SHORT"):
			vector = vector[:8]
		case strings.Contains(text, "NAN"):
			binary.LittleEndian.PutUint32(vector, math.Float32bits(float32(math.NaN())))
		}
		vectors.Vectors = append(vectors.Vectors, vector)
	}
	return &pb.HookResult{Kind: &pb.HookResult_Vectors{Vectors: vectors}}
}

// whileEmbedding runs act inside the next call of the embedder for an item.
func (r *rig) whileEmbedding(act func()) {
	var done atomic.Bool
	r.mu.Lock()
	defer r.mu.Unlock()
	r.during = func() {
		if done.CompareAndSwap(false, true) {
			act()
		}
	}
}

// embedded gives the texts of each call for items since it was last called.
func (r *rig) embedded() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	asked := r.asked
	r.asked = nil
	return fmt.Sprintf("%q", asked)
}

func note(key, text string) *pb.ItemWrite {
	return &pb.ItemWrite{Path: folder, Key: key, Value: fmt.Appendf(nil, `{"text":%q,"length":%d}`, text, len(text))}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) put(writes ...*pb.ItemWrite) {
	r.Helper()
	r.must(r.Put(r.Context(), namespace, writes...))
}

func (r *rig) get(key string, refresh pb.Refresh) *pb.Item {
	r.Helper()
	item, err := r.Get(r.Context(), namespace, &pb.ItemKey{Path: folder, Key: key, Refresh: refresh})
	r.must(err)
	return item
}

// search follows all pages, and gives each item's key and any score.
func (r *rig) search(s *items.Store, query *pb.ItemQuery) string {
	r.Helper()
	var found []string
	for {
		page, err := s.Search(r.Context(), namespace, query)
		r.must(err)
		for _, item := range page.GetItems() {
			if item.Score == nil {
				found = append(found, item.GetKey())
			} else {
				found = append(found, fmt.Sprintf("%s=%.2f", item.GetKey(), item.GetScore()))
			}
		}
		query.PageToken = page.GetNextPageToken()
		if query.GetPageToken() == "" {
			return strings.Join(found, " ")
		}
	}
}

func about(text string) *pb.ItemQuery { return &pb.ItemQuery{PathPrefix: folder, Query: text} }

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if got != want {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) refused(err error, code pb.ErrorCode, says string) {
	r.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), says) {
		r.Errorf("got %v (%v), want %v with %q", err, fault.Of(err).GetCode(), code, says)
	}
}

var shard = records.ItemShard(namespace, folder)

func (r *rig) table(name string) []*pb.Entry {
	r.Helper()
	entries, err := r.DB.Scan(r.Context(), shard, name, records.Prefix(""))
	r.must(err)
	return entries
}

func (r *rig) commit(mutations ...*pb.Mutation) {
	r.Helper()
	r.must(r.DB.Commit(r.Context(), shard, &pb.Commit{Mutations: mutations}))
}
