package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/invopop/jsonschema"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/internal/base/paging"
	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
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
	return &item{
		itemKey:   itemKey{Namespace: i.GetPath(), Key: i.GetKey()},
		Value:     langchain.Plain(i.GetValue()),
		CreatedAt: i.GetCreatedAt().AsTime(),
		UpdatedAt: i.GetUpdatedAt().AsTime(),
	}
}

type itemWrite struct {
	itemKey
	Value dict       `json:"value" jsonschema:"required"`
	TTL   minutes    `json:"ttl"`
	Index fieldPaths `json:"index"`
}

// minutes is an item's lifetime. Null and 0 mean for ever, and leaving it out means the default.
type minutes struct {
	given bool
	count float64
}

func (m *minutes) UnmarshalJSON(text []byte) error {
	m.given = true
	return json.Unmarshal(text, &m.count)
}

func (minutes) JSONSchema() *jsonschema.Schema { return &jsonschema.Schema{Type: "number"} }

func (m minutes) duration() *durationpb.Duration {
	if !m.given {
		return nil
	}
	return durationpb.New(time.Duration(m.count * float64(time.Minute)))
}

// fieldPaths says what to embed of an item. It is nil for the index's own fields, and empty for false.
type fieldPaths []string

func (f *fieldPaths) UnmarshalJSON(text []byte) error {
	if string(text) == "false" {
		*f = fieldPaths{}
		return nil
	}
	return json.Unmarshal(text, (*[]string)(f))
}

func (fieldPaths) JSONSchema() *jsonschema.Schema {
	paths := &jsonschema.Schema{Type: "array", Items: &jsonschema.Schema{Type: "string"}}
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{paths, {Type: "boolean", Enum: []any{false}}}}
}

func (w *itemWrite) check() error {
	const century = 100 * 365 * 24 * 60
	switch {
	case w.itemKey.check() != nil:
		return w.itemKey.check()
	case slices.ContainsFunc(w.Namespace, func(label string) bool { return strings.Contains(label, ".") }):
		return invalid("a namespace's labels cannot hold a full stop, which separates them in a URL")
	case w.Value == nil:
		return invalid("value must be an object")
	case w.TTL.count < 0 || w.TTL.count > century:
		return invalid("ttl must be from 0 to %d minutes", century)
	}
	return nil
}

func (c *call) putItem(body *itemWrite) (none, error) {
	write := &pb.ItemWrite{
		Path:  body.Namespace,
		Key:   body.Key,
		Value: langchain.Escape(body.Value),
		Ttl:   body.TTL.duration(),
	}
	if body.Index != nil {
		write.Index = &pb.ItemIndex{Fields: body.Index}
	}
	_, err := c.Coordinator.PutItem(c.ctx, &pb.PutItemRequest{Namespace: c.namespace, Item: write})
	return none{}, withEmbeddingStatus(err)
}

// withEmbeddingStatus gives a failure of the embedder its status, since the request is not at fault.
func withEmbeddingStatus(err error) error {
	if fault.Is(err, fault.EmbeddingFailed) {
		return &refusal{http.StatusServiceUnavailable, fault.Of(err).GetMessage()}
	}
	return err
}

// refreshOf translates refresh_ttl, which is nil if the request leaves it out.
func refreshOf(refreshTTL *bool) pb.Refresh {
	switch {
	case refreshTTL == nil:
		return pb.Refresh_REFRESH_UNLESS_OFF
	case *refreshTTL:
		return pb.Refresh_REFRESH_ALWAYS
	default:
		return pb.Refresh_REFRESH_NEVER
	}
}

// itemQuery is an item's key in a URL.
type itemQuery struct{ itemKey }

func (q *itemQuery) readURL(c *call) {
	q.itemKey = itemKey{strings.Split(c.query("namespace"), "."), c.query("key")}
}

func (c *call) getItem(key *itemQuery) (*item, error) {
	wanted := &pb.ItemKey{Path: key.Namespace, Key: key.Key, Refresh: refreshOf(nil)}
	if c.query("refresh_ttl") != "" {
		refresh, err := c.queryFlag("refresh_ttl")
		if err != nil {
			return nil, err
		}
		wanted.Refresh = refreshOf(&refresh)
	}
	found, err := c.Coordinator.GetItem(c.ctx, &pb.GetItemRequest{Namespace: c.namespace, Key: wanted})
	return itemOf(found.GetItem()), err
}

func (c *call) deleteItem(body *itemKey) (none, error) {
	_, err := c.Coordinator.DeleteItem(c.ctx, &pb.DeleteItemRequest{
		Namespace: c.namespace,
		Key:       &pb.ItemKey{Path: body.Namespace, Key: body.Key},
	})
	return none{}, err
}

type itemSearch struct {
	pageRequest
	NamespacePrefix []string `json:"namespace_prefix"`
	Filter          dict     `json:"filter"`
	Query           string   `json:"query"`
	RefreshTTL      *bool    `json:"refresh_ttl"`
}

type foundItem struct {
	*item
	// Score is null without a query, and for an item that is not embedded.
	Score *float64 `json:"score" jsonschema:"nullable"`
}

type itemList struct {
	Items longList[foundItem] `json:"items"`
}

func (l itemList) sendTo(c *call) error { return l.Items.sendBetween(c, `{"items":`, "}") }

// searchItems asks for no more items than it returns, since reading one starts its lifetime again.
func (c *call) searchItems(body *itemSearch) (itemList, error) {
	limit := body.limit()
	if limit > maxLimit {
		return itemList{}, invalid("limit must be at most %d; read on with offset", maxLimit)
	}
	query := &pb.ItemQuery{
		PathPrefix: body.NamespacePrefix, Filter: body.Filter, FilterAsShown: true, Query: body.Query,
		Offset: body.Offset, Refresh: refreshOf(body.RefreshTTL), Limit: uint32(limit),
	}
	found := paging.All(func(token string) ([]*pb.Item, string, error) {
		query.PageToken = token
		read, err := c.Coordinator.SearchItems(c.ctx, &pb.SearchItemsRequest{Namespace: c.namespace, Query: query})
		if err != nil {
			return nil, "", withEmbeddingStatus(err)
		}
		next := read.GetPage().GetNextPageToken()
		// Once a long reply has begun, its header stands, even if the last of the items then fit.
		c.w.Header().Del(nextPageHeader)
		if next != "" {
			c.w.Header().Set(nextPageHeader, strconv.Itoa(int(body.Offset)+limit))
		}
		query.Limit -= uint32(len(read.GetPage().GetItems()))
		if query.GetLimit() == 0 {
			next = ""
		}
		return read.GetPage().GetItems(), next, nil
	})
	shown := convert(found, func(item *pb.Item) ([]byte, bool, error) {
		return encode(foundItem{itemOf(item), item.Score}), true, nil
	})
	return itemList{longList[foundItem](shown)}, nil
}

const defaultNamespaceLimit = 100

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
		slices.EqualFunc(labels[:len(s.Prefix)], s.Prefix, same) &&
		slices.EqualFunc(labels[len(labels)-len(s.Suffix):], s.Suffix, same)
}

func (c *call) listNamespaces(body *namespaceSearch) (namespaceList, error) {
	body.Limit = cmp.Or(body.Limit, defaultNamespaceLimit)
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
		cut := labels
		if body.MaxDepth > 0 && int(body.MaxDepth) < len(labels) {
			cut = labels[:body.MaxDepth]
		}
		if !body.matches(labels) || slices.Equal(cut, last) {
			return nil, false, nil
		}
		last = cut
		return cut, true, nil
	}))
	return namespaceList{page}, err
}
