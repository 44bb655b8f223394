package items

import (
	"context"
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// readsPerCall bounds the work of one call. The caller reads on from its page token.
	readsPerCall = 20
	pageBytes    = 8 << 20
	// listBatch is the fewest items that a search reads at a time, since its filter may drop many.
	listBatch = 100
	// pathsBatch is small, since a list of paths skips most of what it reads.
	pathsBatch = 20
)

// cursor walks the items under a path.
type cursor struct {
	db    *records.DB
	query records.Query
	// everywhere is set when there is no first label to pick a partition by.
	everywhere bool
}

var errBadToken = fault.New(fault.InvalidArgument, "the page token is not one that this search returned")

func (s *Store) cursor(namespace string, prefix []string, token string, batch int) (*cursor, error) {
	c := &cursor{db: s.DB, everywhere: len(prefix) == 0}
	c.query = records.Query{Table: records.ItemTable, Span: records.ItemsUnder(prefix), Limit: batch}
	c.query.Namespace = namespace
	if !c.everywhere {
		c.query.Shard = records.ItemShard(namespace, prefix)
	}
	start, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil {
		return nil, errBadToken
	}
	c.query.Start = max(c.query.Start, string(start))
	return c, nil
}

// walk calls visit with each live item, which says where to go on and whether to. It returns the
// token for what is left.
func (c *cursor) walk(
	ctx context.Context, reads int, visit func(*recordpb.Item) (skipTo string, more bool),
) (token string, err error) {
	read := c.db.Page
	if c.everywhere {
		read = c.db.Merged
	}
	for going := true; going && reads > 0; reads-- {
		entries, more, err := read(ctx, c.query)
		if err != nil {
			return "", err
		}
		for i, entry := range entries {
			if string(entry.GetKey()) < c.query.Start {
				continue
			}
			item, err := records.Decode[recordpb.Item](entry)
			if err != nil {
				return "", err
			}
			c.query = c.query.Past(entries[:i+1])
			if expired(item, c.db.Now()) {
				continue
			}
			var skipTo string
			skipTo, going = visit(item)
			c.query.Start = max(c.query.Start, skipTo)
			if !going {
				more = more || i < len(entries)-1
				break
			}
		}
		if !more || c.query.Start >= c.query.End {
			return "", nil
		}
	}
	return base64.RawURLEncoding.EncodeToString([]byte(c.query.Start)), nil
}

// position is where a page starts: after skipping some matches, counted from a cursor's token.
type position struct {
	from string
	skip int
}

func positionOf(q *pb.ItemQuery) (position, error) {
	if q.GetPageToken() == "" {
		return position{skip: int(q.GetOffset())}, nil
	}
	from, count, skips := strings.Cut(q.GetPageToken(), ".")
	if !skips {
		return position{from: from}, nil
	}
	skip, err := strconv.ParseUint(count, 10, 32)
	if err != nil {
		return position{}, errBadToken
	}
	return position{from, int(skip)}, nil
}

func (p position) token() string {
	if p.skip == 0 {
		return p.from
	}
	return p.from + "." + strconv.Itoa(p.skip)
}

// match is an item that a search has found.
type match struct {
	item *recordpb.Item
	// score is nil unless the search is by meaning, and the item has vectors.
	score *float64
}

// Search returns a page of the items that match.
func (s *Store) Search(ctx context.Context, namespace string, q *pb.ItemQuery) (*pb.ItemPage, error) {
	filter, err := compileFilter(q.GetFilter())
	if err != nil {
		return nil, err
	}
	if q.GetFilterAsShown() && len(q.GetFilter()) > 0 {
		stored := filter
		filter = func(text []byte) bool { return stored(langchain.Plain(text)) }
	}
	start, err := positionOf(q)
	if err != nil {
		return nil, err
	}
	find := s.list
	if q.GetQuery() != "" {
		find = s.rank
	}
	matches, next, err := find(ctx, namespace, q, filter, start)
	if err != nil {
		return nil, err
	}
	found := make([]*recordpb.Item, len(matches))
	for i, m := range matches {
		found[i] = m.item
	}
	if err := s.refresh(ctx, namespace, q.GetRefresh(), found...); err != nil {
		return nil, err
	}
	page := &pb.ItemPage{NextPageToken: next.token()}
	for _, m := range matches {
		item := shown(m.item)
		item.Score = m.score
		page.Items = append(page.Items, item)
	}
	return page, nil
}

// list finds a page in order of path and key. The next position is zero after the last page.
func (s *Store) list(
	ctx context.Context, namespace string, q *pb.ItemQuery, filter test, start position,
) (matches []match, next position, err error) {
	limit := records.PageSize(q.GetLimit())
	c, err := s.cursor(namespace, q.GetPathPrefix(), start.from, max(limit+1, listBatch))
	if err != nil {
		return nil, position{}, err
	}
	skip := start.skip
	size := 0
	next.from, err = c.walk(ctx, readsPerCall, func(item *recordpb.Item) (string, bool) {
		switch {
		case !filter(item.GetValue()):
		case skip > 0:
			skip--
		default:
			matches = append(matches, match{item: item})
			size += len(item.GetValue())
		}
		return "", len(matches) < limit && size < pageBytes
	})
	if next.from != "" {
		next.skip = skip
	}
	return matches, next, err
}

// Paths returns a page of the paths that hold items. It skips over each path's other items.
func (s *Store) Paths(ctx context.Context, namespace string, q *pb.PathQuery) (*pb.PathPage, error) {
	limit := records.PageSize(q.GetLimit())
	c, err := s.cursor(namespace, q.GetPrefix(), q.GetPageToken(), pathsBatch)
	if err != nil {
		return nil, err
	}
	page := &pb.PathPage{}
	page.NextPageToken, err = c.walk(ctx, 5*readsPerCall, func(item *recordpb.Item) (string, bool) {
		path := item.GetPath()
		skip := records.ItemsAt(path)
		if depth := int(q.GetMaxDepth()); depth > 0 && len(path) >= depth {
			path = path[:depth]
			skip = records.ItemsUnder(path)
		}
		page.Paths = append(page.Paths, &pb.Path{Labels: path})
		return skip.End, len(page.GetPaths()) < limit
	})
	return page, err
}
