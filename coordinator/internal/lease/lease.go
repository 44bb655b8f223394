// Package lease keeps a coordinator's lease and watches the others'. It compares no clocks: a
// holder counts a beat up, and whoever sees the same beat for the lease's duration revokes it.
package lease

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/rpc"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const beatsPerLease = 10

// Lease is one incarnation of a coordinator.
type Lease struct {
	// ID is never used again.
	ID     string
	db     *records.DB
	status atomic.Pointer[status]

	record *recordpb.Lease
	stored []byte
	// pending is a renewal whose outcome is unknown, first sent at pendingSince.
	pending      []byte
	pendingSince time.Time
	watched      map[string]sighting
}

type status struct {
	// The lease has been good without a break from since, and is good through until.
	since, until time.Time
	peers        []*pb.Peer
	upToDate     []*pb.Peer
	accords      Accords
	trouble      error
}

type sighting struct {
	record []byte
	since  time.Time
}

// New returns a lease that is not held until Renew succeeds. address is where the coordinator
// listens on host.
func New(db *records.DB, host, address string, duration time.Duration) *Lease {
	l := &Lease{
		ID: strings.ToLower(rand.Text()[:16]),
		db: db,
		record: &recordpb.Lease{
			Address:        address,
			Host:           host,
			Duration:       int64(duration),
			Format:         records.NewestFormat,
			IndexesChanges: true,
		},
	}
	l.status.Store(&status{})
	return l
}

// Valid reports whether the lease is certainly held now.
func (l *Lease) Valid() bool { return time.Now().Before(l.status.Load().until) }

// ValidFor is how long the lease has been held without a break, or 0 if it is not held.
func (l *Lease) ValidFor() time.Duration {
	if s := l.status.Load(); time.Now().Before(s.until) {
		return time.Since(s.since)
	}
	return 0
}

// Trouble is why the latest renewal failed, or nil.
func (l *Lease) Trouble() error { return l.status.Load().trouble }

// Peers lists the live coordinators, this one included, sorted by id. Do not change it.
func (l *Lease) Peers() []*pb.Peer { return l.status.Load().peers }

// UpToDate is Peers without the coordinators of format 1, which know nothing of timers and limits.
func (l *Lease) UpToDate() []*pb.Peer { return l.status.Load().upToDate }

// Find returns the coordinator with an id, or nil if its lease is gone.
func (l *Lease) Find(ctx context.Context, id string) (*pb.Peer, error) {
	record, err := records.First[recordpb.Lease](l.db.Get(ctx, records.MeshShard(), records.LeaseTable, id))
	if record == nil {
		return nil, err
	}
	return &pb.Peer{Id: id, Address: record.GetAddress()}, nil
}

// Interval is how often the lease is renewed.
func (l *Lease) Interval() time.Duration {
	return time.Duration(l.record.GetDuration()) / beatsPerLease
}

// ErrLost means that the lease was revoked.
var ErrLost = errors.New("the coordinator's lease was revoked")

// Keep renews the lease until ctx ends, or returns ErrLost.
func (l *Lease) Keep(ctx context.Context) error {
	for rpc.Sleep(ctx, l.Interval()) {
		if err := l.Renew(ctx); errors.Is(err, ErrLost) {
			return err
		}
	}
	return nil
}

// Renew counts one beat, and revokes the leases that have lapsed. One goroutine calls it.
func (l *Lease) Renew(ctx context.Context) error {
	duration := time.Duration(l.record.GetDuration())
	ctx, cancel := context.WithTimeout(ctx, duration)
	defer cancel()
	next := *l.status.Load()
	defer l.status.Store(&next)
	if l.pending == nil {
		l.record.Beat++
		l.pending = records.Encode(l.record)
		l.pendingSince = time.Now()
	}
	next.trouble = l.swap(ctx, l.ID, l.stored, l.pending)
	if errors.Is(next.trouble, records.ErrRefused) {
		next.until = time.Time{}
		next.trouble = ErrLost
	}
	if next.trouble != nil {
		l.watched = nil
		return next.trouble
	}
	// Time in which this coordinator could not reach the store, or did not run, may have been
	// such a time for others too. It counts against no lease and no worker.
	if time.Until(next.until) < duration/2 {
		next.since = time.Now()
		l.watched = nil
	}
	next.until = l.pendingSince.Add(duration)
	l.stored = l.pending
	l.pending = nil
	l.watch(ctx, &next)
	return nil
}

// swap replaces a lease's record, or deletes it if next is nil, provided that it is still expect.
func (l *Lease) swap(ctx context.Context, id string, expect, next []byte) error {
	guard := &pb.Guard{Table: records.LeaseTable, Key: []byte(id), Expect: expect, Next: next}
	return l.db.Commit(ctx, records.MeshShard(), &pb.Commit{Urgent: true, Guard: guard})
}

// watch reads all leases, revokes those that have lapsed, and notes the rest in next. If they cannot be read, next
// stays as it is.
func (l *Lease) watch(ctx context.Context, next *status) {
	asked := time.Now()
	entries, err := l.db.Scan(ctx, records.MeshShard(), records.LeaseTable, records.WholeTable())
	if err != nil {
		return
	}
	var peers, upToDate []*pb.Peer
	var live []*recordpb.Lease
	watched := map[string]sighting{}
	for _, entry := range entries {
		id := string(entry.GetKey())
		seen := l.watched[id]
		if !bytes.Equal(seen.record, entry.GetValue()) {
			seen = sighting{entry.GetValue(), time.Now()}
		}
		record, _ := records.Decode[recordpb.Lease](entry) // a damaged one lapses like any other
		// Whoever had this address before is gone, since two cannot listen on it.
		replaced := record.GetHost() == l.record.GetHost() && record.GetAddress() == l.record.GetAddress()
		lapsed := asked.Sub(seen.since) > time.Duration(max(record.GetDuration(), l.record.GetDuration()))
		if id != l.ID && (replaced || lapsed) {
			err := l.swap(ctx, id, entry.GetValue(), nil)
			if err == nil {
				continue
			}
		}
		watched[id] = seen
		live = append(live, record)
		peer := &pb.Peer{Id: id, Address: record.GetAddress()}
		peers = append(peers, peer)
		if record.GetFormat() >= records.NewestFormat {
			upToDate = append(upToDate, peer)
		}
	}
	l.watched = watched
	l.db.HasOlderReaders.Store(len(upToDate) < len(peers))
	next.upToDate = slices.Clip(upToDate)
	next.peers = slices.Clip(peers)
	next.accords = next.accords.after(l.record, live)
	l.db.HasOlderWriters.Store(!next.accords.Index.Holds)
}

// Surrender ends the lease at once, if the store can be reached. Keep must have returned.
func (l *Lease) Surrender(ctx context.Context) {
	l.status.Store(&status{})
	remove := records.Delete(records.LeaseTable, records.Key(l.ID))
	// If this fails, the lease lapses.
	_ = l.db.Commit(ctx, records.MeshShard(), &pb.Commit{Urgent: true, Mutations: []*pb.Mutation{remove}})
}
