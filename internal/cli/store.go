package cli

import (
	"context"
	"encoding/json"
	"iter"
	"time"

	"github.com/alecthomas/kong"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

type storeCommand struct {
	Put    storePutCommand    `cmd:"" help:"Create or replace an item."`
	Get    storeGetCommand    `cmd:"" help:"Print an item's value."`
	Delete storeDeleteCommand `cmd:"" help:"Delete an item, if it exists."`
	Search storeSearchCommand `cmd:"" help:"List the items under a path."`
}

type itemArgs struct {
	Path string `arg:"" help:"Labels joined by slashes, such as users/42. A slash inside a label is \\/."`
	Key  string `arg:"" help:"The item's key."`
}

func labels(path string) []string { return kong.SplitEscaped(path, '/') }

func (a itemArgs) key() *pb.ItemKey { return &pb.ItemKey{Path: labels(a.Path), Key: a.Key} }

type storePutCommand struct {
	itemArgs
	Value string        `arg:"" help:"JSON, @FILE or -."`
	TTL   time.Duration `placeholder:"TIME" help:"Delete the item after this long. Default never."`
}

func (c *storePutCommand) Run(ctx context.Context, s *session) error {
	if c.TTL < 0 {
		return usagef("--ttl must not be negative")
	}
	value, err := s.readJSON("the value", c.Value)
	if err == nil {
		err = s.mesh.Store().Put(ctx, labels(c.Path), c.Key, value, c.TTL)
	}
	if err == nil {
		s.confirm(c.key(), "Stored %s in %s.", c.Key, c.Path)
	}
	return err
}

type storeGetCommand struct{ itemArgs }

func (c *storeGetCommand) Run(ctx context.Context, s *session) error {
	var value json.RawMessage
	switch found, err := s.mesh.Store().Get(ctx, labels(c.Path), c.Key, &value); {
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
	limitFlag
}

func (c *storeSearchCommand) Run(ctx context.Context, s *session) error {
	filter, err := s.readObject("--filter", c.Filter)
	if err != nil {
		return err
	}
	var items iter.Seq2[*pb.Item, error] = func(yield func(*pb.Item, error) bool) {
		for found, err := range s.mesh.Store().Search(ctx, labels(c.Path), filter) {
			item := &pb.Item{Path: found.Path, Key: found.Key, Value: found.Value, CreatedAt: timestamppb.New(found.CreatedAt), UpdatedAt: timestamppb.New(found.UpdatedAt)}
			if !found.ExpiresAt.IsZero() {
				item.ExpiresAt = timestamppb.New(found.ExpiresAt)
			}
			if !yield(item, err) {
				return
			}
		}
	}
	return listing[*pb.Item]{"such items", []string{"PATH", "KEY", "UPDATED", "EXPIRES", "VALUE"}, func(item *pb.Item) []string {
		return []string{kong.JoinEscaped(item.GetPath(), '/'), item.GetKey(), when(item.GetUpdatedAt()), when(item.GetExpiresAt()), brief(string(item.GetValue()))}
	}}.print(s, items, c.Limit)
}
