// Package project keeps what applications ask of the mesh around their graphs: auth, routes of
// their own, the store's index and the like. Workers declare these settings, and they are stored so
// that they hold while no worker is up. Above all, a namespace that has had auth stays guarded.
package project

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// FreshFor is how long a coordinator goes by what it has read. A change holds on all of them once
	// this time has passed.
	FreshFor = 250 * time.Millisecond

	// openWithin is how long a read waits for a coordinator that is starting.
	openWithin = time.Second

	cachedNamespaces = 10_000
	maxProjectBytes  = 1 << 20
)

var (
	errNotOpen = fault.New(fault.Unavailable, "the coordinator is starting")
)

// reading is a value from the store, with the time at which it was asked for.
type reading[T any] struct {
	value T
	asked time.Time
}

// Store is safe for concurrent use.
type Store struct {
	// db may be used once opened is closed.
	db       *records.DB
	opened   chan struct{}
	settings *lru.Cache[string, *reading[*Settings]]
	guarded  atomic.Pointer[reading[bool]]
	// editedAt is the time of this process's last change, which makes all earlier readings stale.
	editedAt atomic.Pointer[time.Time]
}

// NewStore returns a store that is unavailable until Open.
func NewStore() *Store {
	s := &Store{opened: make(chan struct{})}
	s.settings, _ = lru.New[string, *reading[*Settings]](cachedNamespaces) // only a size below 1 is an error
	s.editedAt.Store(&time.Time{})
	return s
}

// Open gives the store its database. Call it once.
func (s *Store) Open(db *records.DB) {
	s.db = db
	close(s.opened)
}

func (s *Store) isFresh(asked time.Time) bool {
	return time.Since(asked) < FreshFor && asked.After(*s.editedAt.Load())
}

func (s *Store) read(ctx context.Context, span records.Span) ([]*pb.Entry, error) {
	select {
	case <-s.opened:
	case <-time.After(openWithin):
		return nil, errNotOpen
	}
	q := records.Query{Shard: records.MeshShard(), Table: records.ProjectTable, Span: span, Limit: 1}
	entries, _, err := s.db.Page(ctx, q)
	return entries, err
}

// Of returns a namespace's settings.
func (s *Store) Of(ctx context.Context, namespace string) (*Settings, error) {
	known, found := s.settings.Get(namespace)
	if found && s.isFresh(known.asked) {
		return known.value, nil
	}
	asked := time.Now()
	record, err := records.First[recordpb.Project](s.read(ctx, records.Key(records.ProjectKey(namespace))))
	if err != nil {
		return nil, err
	}
	settings := settingsOf(record)
	s.settings.Add(namespace, &reading[*Settings]{settings, asked})
	return settings, nil
}

// AnyGuarded reports whether any namespace has auth. While the store is away it repeats its last
// answer, so it fails only if it has never had one.
func (s *Store) AnyGuarded(ctx context.Context) (bool, error) {
	known := s.guarded.Load()
	if known != nil && s.isFresh(known.asked) {
		return known.value, nil
	}
	asked := time.Now()
	entries, err := s.read(ctx, records.AllGuarded())
	if err != nil && known != nil {
		return known.value, nil
	}
	if err != nil {
		return false, err
	}
	s.guarded.Store(&reading[bool]{len(entries) > 0, asked})
	return len(entries) > 0, nil
}

// Declare stores the settings of a worker that is connecting. connected holds the others' offers.
func (s *Store) Declare(ctx context.Context, namespace string, offer *pb.HookOffer, connected []*pb.HookOffer) error {
	if size := proto.Size(offer); size > maxProjectBytes {
		return fault.New(fault.LimitExceeded,
			"the project's settings are %d bytes, over the limit of %d", size, maxProjectBytes)
	}
	if _, err := originPattern(offer.GetProject()); err != nil {
		return fault.New(fault.InvalidArgument, "the project's pattern for CORS origins cannot be used: %v", err)
	}
	return s.edit(ctx, namespace, func(record *recordpb.Project) error { return declare(record, offer, connected) })
}

// HandOver lets the connected workers declare the sections of workers that have gone, as after a
// rollback. orphans is from Settings.Orphans.
func (s *Store) HandOver(ctx context.Context, namespace string, orphans []int64, connected []*pb.HookOffer) error {
	return s.edit(ctx, namespace, func(record *recordpb.Project) error {
		for _, declaration := range record.GetSections() {
			if slices.Contains(orphans, declaration.GetStartedAt()) {
				declaration.StartedAt = 0
			}
		}
		redeclare(record, connected)
		return nil
	})
}

// Reset forgets what no connected worker declares. It keeps auth unless it is told to turn it off.
func (s *Store) Reset(ctx context.Context, namespace string, turnOffAuth bool, connected []*pb.HookOffer) error {
	for _, offer := range connected {
		if turnOffAuth && offer.GetProject().GetAuth() {
			return fault.New(fault.InvalidArgument,
				"worker %s has auth, and would turn it on again; stop the workers that have it first",
				offer.GetWorkerId())
		}
	}
	return s.edit(ctx, namespace, func(record *recordpb.Project) error {
		maps.DeleteFunc(record.GetSections(), func(name string, _ *recordpb.Declaration) bool {
			return name != authSection || turnOffAuth
		})
		redeclare(record, connected)
		return nil
	})
}

// edit changes a namespace's record, and its entry in the list of guarded ones, in one commit.
func (s *Store) edit(ctx context.Context, namespace string, change func(*recordpb.Project) error) error {
	defer func() { s.editedAt.Store(new(time.Now())) }()
	key := records.ProjectKey(namespace)
	marker := records.GuardedKey(namespace)
	for {
		read, err := s.read(ctx, records.Key(key))
		stored, err := records.First[recordpb.Project](read, err)
		if err != nil {
			return err
		}
		record := &recordpb.Project{Sections: map[string]*recordpb.Declaration{}, Labels: map[string]*pb.GraphLabel{}}
		proto.Merge(record, stored)
		if err := change(record); err != nil {
			return err
		}
		if stored != nil && proto.Equal(record, stored) {
			return nil
		}
		listing := records.Delete(records.ProjectTable, records.Key(marker))
		if record.GetSections()[authSection] != nil {
			listing = records.Put(records.ProjectTable, marker, nil)
		}
		err = s.db.Commit(ctx, records.MeshShard(), &pb.Commit{
			Guard:     records.Guard(records.ProjectTable, key, read, records.Encode(record)),
			Mutations: []*pb.Mutation{listing},
			// A full store must not keep out the workers that its users need in order to delete things.
			Urgent: true,
		})
		if !errors.Is(err, records.ErrRefused) {
			return err
		}
	}
}
