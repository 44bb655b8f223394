package records_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/storage/kv/rediskv"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/testkit/testenv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// tally counts one for each read, and one for each entry that it gives.
type tally struct {
	kv.Store
	cost int
}

func (c *tally) Do(ctx context.Context, ops ...*pb.Operation) []*pb.Outcome {
	outcomes := c.Store.Do(ctx, ops...)
	for _, outcome := range outcomes {
		c.cost += 1 + len(outcome.GetEntries())
	}
	return outcomes
}

// population is a Redis with a growing number of threads.
type population struct {
	t       testing.TB
	db      *records.DB
	tally   *tally
	random  *rand.Rand
	threads int
}

func newPopulation(t testing.TB) *population {
	redis := testenv.Redis(t, "--appendonly", "no")
	store, err := rediskv.Open(rediskv.Config{URL: testenv.Patient(redis.URL)})
	succeeds(t, err)
	t.Cleanup(func() { _ = store.Close() })
	p := &population{t: t, tally: &tally{Store: store}, random: rand.New(rand.NewPCG(3, 0))}
	p.db = records.NewDB(p.tally)
	succeeds(t, p.db.MarkIndexed(t.Context(), "default"))
	return p
}

func (p *population) growTo(threads int) {
	for p.threads < threads {
		commits := map[records.Shard][]*pb.Mutation{}
		for range 2000 {
			p.threads++
			id := fmt.Sprint("t", p.threads)
			thread := p.db.Thread(records.AddressOf("default", id))
			thread.SaveInfo(nil, randomThread(p.random, id))
			commits[thread.Shard()] = append(commits[thread.Shard()], thread.Take()...)
		}
		for shard, mutations := range commits {
			succeeds(p.t, p.db.Commit(p.t.Context(), shard, &pb.Commit{Mutations: mutations}))
		}
	}
}

// listing is a request whose answer is of the same size however many threads there are.
type listing struct {
	name string
	run  func(testing.TB)
}

func (p *population) listings() (all []listing) {
	page := func(name string, request *pb.SearchThreadsRequest) {
		request.Limit = 20
		all = append(all, listing{name, func(t testing.TB) {
			found, err := p.db.SearchThreads(t.Context(), "default", request)
			if len(found.GetThreads()) != 20 {
				t.Fatalf("%s gave %d threads, and %v", name, len(found.GetThreads()), err)
			}
		}})
	}
	owner := []byte(`{"owner":"o3"}`)
	for _, filter := range []struct {
		name, graph string
		status      pb.ThreadStatus
		metadata    []byte
		// oneIn is how rare its threads are.
		oneIn int
	}{
		{name: "all", oneIn: 1},
		{name: "a graph", graph: "g1", oneIn: 4},
		{name: "a status", status: paused, oneIn: 10},
		{name: "an owner", metadata: owner, oneIn: 20},
	} {
		search := func(order pb.ThreadOrder, oldestFirst bool, offset int) *pb.SearchThreadsRequest {
			return &pb.SearchThreadsRequest{
				Graph: filter.graph, Status: filter.status, Metadata: filter.metadata,
				Order: order, OldestFirst: oldestFirst, Offset: uint32(offset),
			}
		}
		expected := p.threads / filter.oneIn
		page(filter.name+", newest", search(0, false, 0))
		page(filter.name+", last changed", search(byUpdate, false, 0))
		page(filter.name+", longest unchanged", search(byUpdate, true, 0))
		page(filter.name+", three quarters of the way", search(byUpdate, false, expected*3/4))
		count := &pb.CountThreadsRequest{Graph: filter.graph, Status: filter.status, Metadata: filter.metadata}
		all = append(all, listing{filter.name + ", counted", func(t testing.TB) {
			got, err := p.db.CountThreads(t.Context(), "default", count)
			if int(got) < expected*4/5 || int(got) > expected*6/5 {
				t.Fatalf("%s counts %d threads, and %v; want about %d", filter.name, got, err, expected)
			}
		}})
	}
	page("an owner and a graph, last changed", &pb.SearchThreadsRequest{Metadata: owner, Graph: "g1", Order: byUpdate})
	return all
}

func TestListsCostWhatTheyReturn(t *testing.T) {
	t.Parallel()
	p := newPopulation(t)
	measure := func(threads int) (costs []int) {
		p.growTo(threads)
		for _, l := range p.listings() {
			p.tally.cost = 0
			l.run(t)
			costs = append(costs, p.tally.cost)
		}
		return costs
	}
	few := measure(10_000)
	many := measure(100_000)
	for i, l := range p.listings() {
		t.Logf("%s: %d, then %d", l.name, few[i], many[i])
		if many[i] > 3*few[i] {
			t.Errorf("%s costs %d with 10,000 threads, and %d with 100,000", l.name, few[i], many[i])
		}
	}
}

func BenchmarkLists(b *testing.B) {
	p := newPopulation(b)
	for _, threads := range []int{10_000, 100_000} {
		p.growTo(threads)
		for _, l := range p.listings() {
			b.Run(fmt.Sprintf("%d/%s", threads, l.name), func(b *testing.B) {
				p.tally.cost = 0
				for b.Loop() {
					l.run(b)
				}
				b.ReportMetric(float64(p.tally.cost)/float64(b.N), "reads/op")
			})
		}
	}
}
