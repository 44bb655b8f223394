// Package store is the long-term store, which all threads of a namespace share. It holds JSON
// values under a path, such as ["users", "42"], and a key.
//
// Inside a node, get it with [From]. Outside, use the client's Store method.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
	"github.com/stepmesh/stepmesh/internal/base/paging"
	"github.com/stepmesh/stepmesh/internal/worker/taskctx"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Store reads and writes items. Writes take effect at once, whatever becomes of the run.
type Store struct {
	asker taskctx.Asker
	// index and refresh are zero where the namespace's settings decide.
	index   *pb.ItemIndex
	refresh pb.Refresh
}

// From returns the store of the running node or task.
func From(ctx context.Context) Store { return Store{asker: taskctx.AskerOf(ctx)} }

// WithFields returns a store whose Put embeds these field paths, in place of the index's. Given
// none, it embeds nothing.
func (s Store) WithFields(paths ...string) Store {
	s.index = &pb.ItemIndex{Fields: slices.Clone(paths)}
	return s
}

// WithRefresh returns a store whose reads start the lifetimes of the items that they return again,
// or do not. The default is the namespace's [Config.RefreshOnRead].
func (s Store) WithRefresh(refresh bool) Store {
	s.refresh = pb.Refresh_REFRESH_NEVER
	if refresh {
		s.refresh = pb.Refresh_REFRESH_ALWAYS
	}
	return s
}

// Item is a stored value.
type Item struct {
	Path                 []string
	Key                  string
	Value                json.RawMessage
	CreatedAt, UpdatedAt time.Time
	// ExpiresAt is zero if the item never expires.
	ExpiresAt time.Time
}

func itemOf(found *pb.Item) Item {
	item := Item{
		Path: found.GetPath(), Key: found.GetKey(), Value: found.GetValue(),
		CreatedAt: found.GetCreatedAt().AsTime(), UpdatedAt: found.GetUpdatedAt().AsTime(),
	}
	if found.GetExpiresAt() != nil {
		item.ExpiresAt = found.GetExpiresAt().AsTime()
	}
	return item
}

func (s Store) ask(ctx context.Context, request *pb.Request) (*pb.Reply, error) {
	if s.asker == nil {
		return nil, errors.New("store.From needs the context of a running node or task")
	}
	return s.asker.Ask(ctx, request)
}

// Forever is the ttl of an item that never expires, whatever the namespace's default is.
const Forever time.Duration = math.MaxInt64

// Put creates or replaces an item, which expires after ttl. A ttl of 0 means the namespace's
// [Config.DefaultTTL], and without one the item is kept for ever.
func (s Store) Put(ctx context.Context, path []string, key string, value any, ttl time.Duration) error {
	text, err := jsontext.Marshal(value)
	if err != nil {
		return fmt.Errorf("item %q cannot be encoded: %w", key, err)
	}
	write := &pb.ItemWrite{Path: path, Key: key, Value: text, Index: s.index}
	if ttl == Forever {
		write.Ttl = durationpb.New(0)
	} else if ttl != 0 {
		write.Ttl = durationpb.New(ttl)
	}
	_, err = s.ask(ctx, &pb.Request{Kind: &pb.Request_PutItem{PutItem: write}})
	return err
}

// Get decodes an item's value into target, and reports whether there is such an item.
func (s Store) Get(ctx context.Context, path []string, key string, target any) (bool, error) {
	wanted := &pb.ItemKey{Path: path, Key: key, Refresh: s.refresh}
	reply, err := s.ask(ctx, &pb.Request{Kind: &pb.Request_GetItem{GetItem: wanted}})
	if items := reply.GetItems().GetItems(); len(items) > 0 {
		return true, json.Unmarshal(items[0].GetValue(), target)
	}
	return false, err
}

// Delete removes an item, if it exists.
func (s Store) Delete(ctx context.Context, path []string, key string) error {
	_, err := s.ask(ctx, &pb.Request{Kind: &pb.Request_DeleteItem{DeleteItem: &pb.ItemKey{Path: path, Key: key}}})
	return err
}

// Filter picks items by their values' keys. An entry is a value to equal, a nested Filter, or a
// Filter of the operators $eq, $ne, $gt, $gte, $lt and $lte.
type Filter map[string]any

const pageSize = 100

// Search yields the items under a path that match filter, which may be nil, in order of path and key.
func (s Store) Search(ctx context.Context, prefix []string, filter Filter) iter.Seq2[Item, error] {
	return paging.All(func(token string) ([]Item, string, error) {
		page, err := s.search(ctx, filter, &pb.ItemQuery{PathPrefix: prefix, Limit: pageSize, PageToken: token})
		var items []Item
		for _, found := range page.GetItems() {
			items = append(items, itemOf(found))
		}
		return items, page.GetNextPageToken(), err
	})
}

// search completes a query, and gives its page.
func (s Store) search(ctx context.Context, filter Filter, query *pb.ItemQuery) (*pb.ItemPage, error) {
	text, err := jsontext.Marshal(filter)
	if err != nil {
		return nil, fmt.Errorf("the filter cannot be encoded: %w", err)
	}
	query.Filter = text
	query.Refresh = s.refresh
	reply, err := s.ask(ctx, &pb.Request{Kind: &pb.Request_SearchItems{SearchItems: query}})
	return reply.GetItems(), err
}

// Paths yields the paths under a prefix that hold items, cut to maxDepth labels unless it is 0.
func (s Store) Paths(ctx context.Context, prefix []string, maxDepth uint32) iter.Seq2[[]string, error] {
	return paging.All(func(token string) ([][]string, string, error) {
		query := &pb.PathQuery{Prefix: prefix, MaxDepth: maxDepth, Limit: pageSize, PageToken: token}
		reply, err := s.ask(ctx, &pb.Request{Kind: &pb.Request_ListPaths{ListPaths: query}})
		var paths [][]string
		for _, path := range reply.GetPaths().GetPaths() {
			paths = append(paths, path.GetLabels())
		}
		return paths, reply.GetPaths().GetNextPageToken(), err
	})
}
