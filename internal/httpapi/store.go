package httpapi

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/internal/jsontext"
	"github.com/stepmesh/stepmesh/internal/langchain"
	"github.com/stepmesh/stepmesh/internal/paging"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// The store is shared by graphs in all languages, so any of its values may be tagged.

type itemKey struct {
	Namespace []string `json:"namespace" jsonschema:"required"`
	Key       string   `json:"key" jsonschema:"required"`
}

func (k itemKey) check() error {
	if k.Key == "" || len(k.Namespace) == 0 || slices.Contains(k.Namespace, "") {
		return invalid("an item needs a key, and a namespace of one or more labels, none of them empty")
	}
	return nil
}

type item struct {
	itemKey
	Value     raw       `json:"value"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

func itemOf(i *pb.Item) *item {
	if i == nil {
		return nil
	}
	return &item{itemKey{i.GetPath(), i.GetKey()}, langchain.Plain(i.GetValue()), i.GetCreatedAt().AsTime(), i.GetUpdatedAt().AsTime()}
}

type itemWrite struct {
	itemKey
	Value dict `json:"value" jsonschema:"required"`
	// TTL is in minutes.
	TTL float64 `json:"ttl"`
}

func (c *call) putItem(body *itemWrite) (none, error) {
	const century = 100 * 365 * 24 * 60
	switch {
	case body.check() != nil:
		return none{}, body.check()
	case slices.ContainsFunc(body.Namespace, func(label string) bool { return strings.Contains(label, ".") }):
		return none{}, invalid("a namespace's labels cannot hold a full stop, which separates them in a URL")
	case body.Value == nil:
		return none{}, invalid("value must be an object")
	case body.TTL < 0 || body.TTL > century:
		return none{}, invalid("ttl must be from 0 to %d minutes", century)
	}
	_, err := c.Coordinator.PutItem(c.ctx, &pb.PutItemRequest{Namespace: c.namespace, Item: &pb.ItemWrite{
		Path: body.Namespace, Key: body.Key, Value: langchain.Escape(body.Value), Ttl: durationpb.New(time.Duration(body.TTL * float64(time.Minute))),
	}})
	return none{}, err
}

func (c *call) getItem(*none) (*item, error) {
	key := itemKey{strings.Split(c.query("namespace"), "."), c.query("key")}
	if err := key.check(); err != nil {
		return nil, err
	}
	found, err := c.Coordinator.GetItem(c.ctx, &pb.GetItemRequest{Namespace: c.namespace, Key: &pb.ItemKey{Path: key.Namespace, Key: key.Key}})
	return itemOf(found.GetItem()), err
}

func (c *call) deleteItem(body *itemKey) (none, error) {
	err := body.check()
	if err == nil {
		_, err = c.Coordinator.DeleteItem(c.ctx, &pb.DeleteItemRequest{Namespace: c.namespace, Key: &pb.ItemKey{Path: body.Namespace, Key: body.Key}})
	}
	return none{}, err
}

type itemSearch struct {
	pageRequest
	NamespacePrefix []string `json:"namespace_prefix"`
	Filter          dict     `json:"filter"`
	Query           raw      `json:"query" jsonschema:"-"`
}

type itemList struct {
	Items []*item `json:"items"`
}

func (c *call) searchItems(body *itemSearch) (itemList, error) {
	if err := refuseIfSet(map[string]raw{"query": body.Query}); err != nil {
		return itemList{}, err
	}
	filter := escapeOperands(body.Filter)
	all := paging.All(func(token string) ([]*pb.Item, string, error) {
		read, err := c.Coordinator.SearchItems(c.ctx, &pb.SearchItemsRequest{Namespace: c.namespace, Query: &pb.ItemQuery{
			PathPrefix: body.NamespacePrefix, Filter: filter, Limit: body.batch(), PageToken: token,
		}})
		return read.GetPage().GetItems(), read.GetPage().GetNextPageToken(), err
	})
	position, size := 0, 0
	found, err := take(c, body.pageRequest, convert(all, func(i *pb.Item) (*pb.Item, bool, error) {
		if position++; position > int(body.Offset) && position <= int(body.Offset)+body.limit() {
			size += len(i.GetValue())
		}
		return i, true, checkReplySize(size)
	}))
	list := itemList{make([]*item, len(found))}
	for i := range found {
		list.Items[i] = itemOf(found[i])
	}
	return list, err
}

// escapeOperands writes the values in a filter as putItem stores them.
func escapeOperands(filter []byte) []byte {
	if len(filter) == 0 || filter[0] != '{' {
		return langchain.Escape(filter)
	}
	members := jsontext.Members(filter)
	for i, m := range members {
		if strings.HasPrefix(m.Key, "$") {
			members[i].Value = langchain.Escape(m.Value)
		} else {
			members[i].Value = escapeOperands(m.Value)
		}
	}
	return jsontext.Object(members...)
}

type namespaceSearch struct {
	pageRequest
	Prefix   []string `json:"prefix"`
	Suffix   []string `json:"suffix"`
	MaxDepth uint32   `json:"max_depth"`
}

type namespaceList struct {
	Namespaces [][]string `json:"namespaces"`
}

func (s *namespaceSearch) matches(labels []string) bool {
	same := func(label, wanted string) bool { return wanted == "*" || wanted == label }
	return len(labels) >= max(len(s.Prefix), len(s.Suffix)) &&
		slices.EqualFunc(labels[:len(s.Prefix)], s.Prefix, same) && slices.EqualFunc(labels[len(labels)-len(s.Suffix):], s.Suffix, same)
}

func (c *call) listNamespaces(body *namespaceSearch) (namespaceList, error) {
	body.Limit = cmp.Or(body.Limit, 100)
	query := &pb.PathQuery{Prefix: body.Prefix, Limit: body.batch()}
	if wildcard := slices.Index(body.Prefix, "*"); wildcard >= 0 {
		query.Prefix = body.Prefix[:wildcard]
	}
	if len(body.Suffix) == 0 && body.MaxDepth > 0 {
		query.MaxDepth = max(body.MaxDepth, uint32(len(body.Prefix)))
	}
	paths := paging.All(func(token string) ([]*pb.Path, string, error) {
		query.PageToken = token
		read, err := c.Coordinator.ListPaths(c.ctx, &pb.ListPathsRequest{Namespace: c.namespace, Query: query})
		return read.GetPage().GetPaths(), read.GetPage().GetNextPageToken(), err
	})
	var last []string
	page, err := take(c, body.pageRequest, convert(paths, func(path *pb.Path) ([]string, bool, error) {
		labels := path.GetLabels()
		cut := labels[:min(len(labels), cmp.Or(int(body.MaxDepth), len(labels)))]
		if !body.matches(labels) || slices.Equal(cut, last) {
			return nil, false, nil
		}
		last = cut
		return cut, true, nil
	}))
	return namespaceList{page}, err
}
