// Package permits holds tasks to the limits that span the mesh.
//
// Each coordinator has the [Catalog] of limits, and a [Desk] with the permits that its tasks hold or want. One of them
// is also the [Arbiter], to which every desk reports. The arbiter stores each grant before it sends it, under a guard,
// so the next arbiter knows them all and two never grant at once. What tasks want is not stored: the desks say it
// again.
package permits

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stepmesh/stepmesh/coordinator/internal/validate"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// rereadEvery is how often a coordinator looks whether any limit has changed.
	rereadEvery = 500 * time.Millisecond
	// spreadsIn is how long it takes until all of them have.
	spreadsIn = rereadEvery + rereadEvery/2
	maxLimits = 200
)

// Catalog has the limits of all namespaces in memory. It is safe for concurrent use.
type Catalog struct {
	db *records.DB
	// reading keeps an earlier read from replacing a later one.
	reading sync.Mutex
	current atomic.Pointer[edition]
}

// edition never changes.
type edition struct {
	stamp       []byte
	byNamespace map[string][]*pb.Limit
}

// NewCatalog returns one that is empty until Read.
func NewCatalog(db *records.DB) *Catalog {
	c := &Catalog{db: db}
	c.current.Store(&edition{})
	return c
}

// Of lists a namespace's limits, sorted by name. Do not change them.
func (c *Catalog) Of(namespace string) []*pb.Limit { return c.current.Load().byNamespace[namespace] }

// Run keeps the catalog up to date until ctx ends.
func (c *Catalog) Run(ctx context.Context) {
	for rpc.Sleep(ctx, rereadEvery) {
		_ = c.Read(ctx) // while the store is away, nothing can change
	}
}

// Read brings the catalog up to date.
func (c *Catalog) Read(ctx context.Context) error {
	c.reading.Lock()
	defer c.reading.Unlock()
	stamps, err := c.db.Get(ctx, records.MeshShard(), records.LimitTable, records.StampKey)
	if err != nil || len(stamps) == 0 || bytes.Equal(stamps[0].GetValue(), c.current.Load().stamp) {
		return err
	}
	entries, err := c.db.Scan(ctx, records.MeshShard(), records.LimitTable, records.AllLimits())
	if err != nil {
		return err
	}
	next := &edition{stamp: stamps[0].GetValue(), byNamespace: map[string][]*pb.Limit{}}
	for _, entry := range entries {
		record, _ := records.Decode[recordpb.Limits](entry) // a damaged one must not stop the other namespaces
		next.byNamespace[records.ParseLimitsKey(string(entry.GetKey()))] = record.GetLimits()
	}
	c.current.Store(next)
	return nil
}

// Put stores a limit in place of any with its name, and returns once every coordinator has had time to read it.
func (c *Catalog) Put(ctx context.Context, namespace string, limit *pb.Limit) error {
	if err := validate.Limit(limit); err != nil {
		return err
	}
	err := c.edit(ctx, namespace, func(limits []*pb.Limit) []*pb.Limit {
		return append(without(limits, limit.GetName()), limit)
	})
	if err == nil {
		rpc.Sleep(ctx, spreadsIn)
	}
	return err
}

// Add stores a limit unless its name is taken, and reports whether it did.
func (c *Catalog) Add(ctx context.Context, namespace string, limit *pb.Limit) (added bool, err error) {
	err = c.edit(ctx, namespace, func(limits []*pb.Limit) []*pb.Limit {
		added = len(without(limits, limit.GetName())) == len(limits)
		if !added {
			return limits
		}
		return append(limits, limit)
	})
	return added, err
}

// Delete deletes a limit, if it exists.
func (c *Catalog) Delete(ctx context.Context, namespace, name string) error {
	return c.edit(ctx, namespace, func(limits []*pb.Limit) []*pb.Limit { return without(limits, name) })
}

func without(limits []*pb.Limit, name string) []*pb.Limit {
	return slices.DeleteFunc(slices.Clone(limits), func(l *pb.Limit) bool { return l.GetName() == name })
}

func (c *Catalog) edit(ctx context.Context, namespace string, change func([]*pb.Limit) []*pb.Limit) error {
	key := records.LimitsKey(namespace)
	for {
		read, err := c.db.Get(ctx, records.MeshShard(), records.LimitTable, key)
		stored, err := records.First[recordpb.Limits](read, err)
		if err != nil {
			return err
		}
		limits := change(stored.GetLimits())
		if len(limits) > maxLimits {
			return fault.New(fault.LimitExceeded, "a namespace can have at most %d limits", maxLimits)
		}
		slices.SortFunc(limits, func(a, b *pb.Limit) int { return strings.Compare(a.GetName(), b.GetName()) })
		err = c.db.Commit(ctx, records.MeshShard(), &pb.Commit{
			Guard:     records.Guard(records.LimitTable, key, read, records.Encode(&recordpb.Limits{Limits: limits})),
			Mutations: []*pb.Mutation{records.Put(records.LimitTable, records.StampKey, newStamp())},
			// A limit may be what stops the store from filling up.
			Urgent: true,
		})
		if err == nil {
			return c.Read(ctx)
		}
		if !errors.Is(err, records.ErrRefused) {
			return err
		}
	}
}

func newStamp() []byte { return records.Encode(&recordpb.Stamp{Random: rand.Uint64()}) }
