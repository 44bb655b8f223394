package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/alecthomas/kong"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
	"github.com/stepmesh/stepmesh/store"
)

type storeCommand struct {
	Put    storePutCommand    `cmd:"" help:"Create or replace an item."`
	Get    storeGetCommand    `cmd:"" help:"Print an item's value."`
	Delete storeDeleteCommand `cmd:"" help:"Delete an item, if it exists."`
	Search storeSearchCommand `cmd:"" help:"List the items under a path, or search them by meaning."`
}

type itemArgs struct {
	Path string `arg:"" help:"Labels joined by slashes, such as users/42. A slash inside a label is \\/."`
	Key  string `arg:"" help:"The item's key."`
}

func labels(path string) []string { return kong.SplitEscaped(path, '/') }

func (a itemArgs) key() *pb.ItemKey { return &pb.ItemKey{Path: labels(a.Path), Key: a.Key} }

//nolint:lll // a struct tag cannot be broken
type storePutCommand struct {
	itemArgs
	Value   string         `arg:"" help:"JSON, @FILE or -."`
	TTL     *time.Duration `placeholder:"TIME" help:"Delete the item after this long, or never if 0. Default the project's, or never."`
	Index   []string       `placeholder:"FIELD" sep:"none" xor:"index" help:"Embed this field path, in place of the project's. Repeatable."`
	NoIndex bool           `xor:"index" help:"Embed nothing."`
}

func (c *storePutCommand) Run(ctx context.Context, s *session) error {
	var ttl time.Duration
	if c.TTL != nil {
		ttl = cmp.Or(*c.TTL, store.Forever)
	}
	if ttl < 0 {
		return usagef("--ttl must not be negative")
	}
	items := s.mesh.Store()
	if c.NoIndex || len(c.Index) > 0 {
		items = items.WithFields(c.Index...)
	}
	value, err := s.readJSON("the value", c.Value)
	if err == nil {
		err = items.Put(ctx, labels(c.Path), c.Key, value, ttl)
	}
	if err == nil {
		s.confirm(c.key(), "Stored %s in %s.", c.Key, c.Path)
	}
	return err
}

// refreshFlag is off by default, so that looking at the store does not keep its items alive.
type refreshFlag struct {
	RefreshTTL bool `name:"refresh-ttl" help:"Start the lifetime of what is read again."`
}

type storeGetCommand struct {
	itemArgs
	refreshFlag
}

func (c *storeGetCommand) Run(ctx context.Context, s *session) error {
	var value json.RawMessage
	found, err := s.mesh.Store().WithRefresh(c.RefreshTTL).Get(ctx, labels(c.Path), c.Key, &value)
	switch {
	case err != nil:
		return err
	case !found:
		return notFoundf("there is no item %q in %q", c.Key, c.Path)
	case s.JSON:
		s.out.json(&pb.Item{Path: labels(c.Path), Key: c.Key, Value: value})
	default:
		s.out.value(value)
	}
	return nil
}

type storeDeleteCommand struct{ itemArgs }

func (c *storeDeleteCommand) Run(ctx context.Context, s *session) error {
	err := s.mesh.Store().Delete(ctx, labels(c.Path), c.Key)
	if err == nil {
		s.confirm(c.key(), "There is now no %s in %s.", c.Key, c.Path)
	}
	return err
}

type storeSearchCommand struct {
	Path   string `arg:"" optional:"" blank:"" help:"The path to search under. Default all."`
	Filter string `placeholder:"JSON" help:"What values must match, such as {\"age\":{\"$$gte\":18}}."`
	Query  string `placeholder:"TEXT" help:"Search by meaning, and list the nearest items first."`
	limitFlag
	refreshFlag
}

func (c *storeSearchCommand) Run(ctx context.Context, s *session) error {
	filter, err := s.readObject("--filter", c.Filter)
	if err != nil {
		return err
	}
	source := s.mesh.Store().WithRefresh(c.RefreshTTL)
	list := listing[*pb.Item]{
		noun:   "such items",
		header: []string{"PATH", "KEY", "UPDATED", "EXPIRES", "VALUE"},
		row:    itemRow,
	}
	if c.Query == "" {
		return list.print(s, c.inOrder(ctx, source, filter), c.Limit)
	}
	list.header = append([]string{"SCORE"}, list.header...)
	list.row = scoredRow
	return list.print(s, c.nearest(ctx, source, filter), c.Limit)
}

func (c *storeSearchCommand) inOrder(
	ctx context.Context, source store.Store, filter store.Filter,
) iter.Seq2[*pb.Item, error] {
	return func(yield func(*pb.Item, error) bool) {
		for found, err := range source.Search(ctx, labels(c.Path), filter) {
			if !yield(itemMessage(found), err) {
				return
			}
		}
	}
}

func (c *storeSearchCommand) nearest(
	ctx context.Context, source store.Store, filter store.Filter,
) iter.Seq2[*pb.Item, error] {
	query := store.Query{Text: c.Query, Filter: filter, Limit: math.MaxInt32}
	if c.Limit > 0 {
		// One more tells the listing that it is not complete.
		query.Limit = int(min(c.Limit, math.MaxInt32-1)) + 1
	}
	return func(yield func(*pb.Item, error) bool) {
		matches, err := source.Nearest(ctx, labels(c.Path), query)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, match := range matches {
			item := itemMessage(match.Item)
			if match.Scored {
				item.Score = &match.Score
			}
			if !yield(item, nil) {
				return
			}
		}
	}
}

func itemMessage(found store.Item) *pb.Item {
	item := &pb.Item{
		Path: found.Path, Key: found.Key, Value: found.Value,
		CreatedAt: timestamppb.New(found.CreatedAt), UpdatedAt: timestamppb.New(found.UpdatedAt),
	}
	if !found.ExpiresAt.IsZero() {
		item.ExpiresAt = timestamppb.New(found.ExpiresAt)
	}
	return item
}

func itemRow(item *pb.Item) []string {
	return []string{
		kong.JoinEscaped(item.GetPath(), '/'), item.GetKey(),
		when(item.GetUpdatedAt()), when(item.GetExpiresAt()), brief(string(item.GetValue())),
	}
}

func scoredRow(item *pb.Item) []string {
	score := ""
	if item.Score != nil {
		score = fmt.Sprintf("%.3f", item.GetScore())
	}
	return append([]string{score}, itemRow(item)...)
}
