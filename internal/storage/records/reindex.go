package records

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// surveyPage is how many threads' records are read at a time, in work that goes through them all.
	surveyPage = 250
	// mendsAtOnce is how many threads' entries are put right together.
	mendsAtOnce = 16
)

// EachThread visits the threads of a shard a page at a time, apart from temporary ones. A record is as Infos gives it.
func (db *DB) EachThread(ctx context.Context, shard Shard, visit func([]Address, []*recordpb.Thread) error) error {
	q := Query{Shard: shard, Table: indexTable, Span: Prefix(termPrefix(allTerm)), Limit: surveyPage}
	for {
		entries, more, err := db.Page(ctx, q)
		if err != nil || len(entries) == 0 {
			return err
		}
		addresses := make([]Address, len(entries))
		for i, entry := range entries {
			addresses[i] = Address{shard.Namespace, indexedThread(string(entry.GetKey()))}
		}
		found, err := db.Infos(ctx, addresses)
		if err != nil {
			return err
		}
		err = visit(addresses, found)
		if err != nil || !more {
			return err
		}
		q = q.Past(entries)
	}
}

// Reindex puts right a shard's index by the last change, after a release that has none has created, changed or deleted
// threads. Coordinators that keep the index up may write meanwhile.
func (db *DB) Reindex(ctx context.Context, shard Shard) error {
	entries, err := db.Scan(ctx, shard, indexTable, Prefix(byChange))
	if err != nil {
		return err
	}
	listed := map[Address][]string{}
	for _, entry := range entries {
		key := string(entry.GetKey())
		address := Address{shard.Namespace, indexedThread(key)}
		listed[address] = append(listed[address], key)
	}
	mendAll := func(addresses []Address) error {
		var mends errgroup.Group
		mends.SetLimit(mendsAtOnce)
		for _, address := range addresses {
			keys := listed[address]
			delete(listed, address)
			mends.Go(func() error { return db.mend(ctx, address, keys) })
		}
		return mends.Wait()
	}
	err = db.EachThread(ctx, shard, func(addresses []Address, found []*recordpb.Thread) error {
		var wrong []Address
		for i, address := range addresses {
			_, keys := address.indexKeys(found[i])
			if len(reindexing(listed[address], keys)) > 0 {
				wrong = append(wrong, address)
			} else {
				delete(listed, address)
			}
		}
		return mendAll(wrong)
	})
	if err != nil {
		return err
	}
	// What is left lists threads that have been deleted.
	return mendAll(slices.Collect(maps.Keys(listed)))
}

// mend gives a thread the entries that its record calls for, in place of some that it had. It is guarded by the record
// and leaves the fence alone, so the thread's owner is not disturbed.
func (db *DB) mend(ctx context.Context, address Address, had []string) error {
	for {
		read, err := db.Get(ctx, address.Shard(), address.Table(), ThreadKey)
		if err != nil {
			return err
		}
		record, _ := First[recordpb.Thread](read, nil) // a damaged thread is in no list
		_, keys := address.indexKeys(record)
		guard := Guard(address.Table(), ThreadKey, read, nil)
		guard.Next = guard.GetExpect()
		err = db.Commit(ctx, address.Shard(), &pb.Commit{Guard: guard, Mutations: reindexing(had, keys)})
		if !errors.Is(err, ErrRefused) {
			return err
		}
	}
}
