package items

import (
	"context"
	"encoding/base64"

	"github.com/stepmesh/stepmesh/internal/fault"
	"github.com/stepmesh/stepmesh/internal/records"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// readsPerCall bounds the work of one call. The caller reads on from its page token.
	readsPerCall = 20
	pageBytes    = 8 << 20
)

// cursor walks the items under a path.
type cursor struct {
	db    *records.DB
	query records.Query
	// everywhere is set when there is no first label to pick a partition by.
	everywhere bool
}

func (s Store) cursor(namespace string, prefix []string, token string, batch int) (*cursor, error) {
	c := &cursor{s.DB, records.Query{Table: records.ItemTable, Span: records.Prefix(pathPrefix(prefix)), Limit: batch}, len(prefix) == 0}
	if c.query.Namespace = namespace; !c.everywhere {
		c.query.Partition = records.PartitionOf(prefix[0])
	}
	start, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil {
		return nil, fault.New(fault.InvalidArgument, "the page token is not one that a search returned")
	}
	c.query.Start = max(c.query.Start, string(start))
	return c, nil
}

// walk calls visit with each live item, which says where to go on and whether to. It returns the
// token for what is left.
func (c *cursor) walk(ctx context.Context, reads int, visit func(item *pb.Item) (skipTo string, more bool)) (token string, err error) {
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
			item, err := records.Decode[pb.Item](entry)
			if err != nil {
				return "", err
			}
			if c.query = c.query.Past(entries[:i+1]); expired(item) {
				continue
			}
			var skipTo string
			skipTo, going = visit(item)
			if c.query.Start = max(c.query.Start, skipTo); !going {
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

// Search returns a page of the items that match.
func (s Store) Search(ctx context.Context, namespace string, q *pb.ItemQuery) (*pb.ItemPage, error) {
	matches, err := compileFilter(q.GetFilter())
	if err != nil {
		return nil, err
	}
	limit := records.PageSize(q.GetLimit())
	c, err := s.cursor(namespace, q.GetPathPrefix(), q.GetPageToken(), max(limit+1, 100))
	if err != nil {
		return nil, err
	}
	page, size := &pb.ItemPage{}, 0
	page.NextPageToken, err = c.walk(ctx, readsPerCall, func(item *pb.Item) (string, bool) {
		if matches(item.GetValue()) {
			page.Items, size = append(page.Items, item), size+len(item.GetValue())
		}
		return "", len(page.GetItems()) < limit && size < pageBytes
	})
	return page, err
}

// Paths returns a page of the paths that hold items. It skips over each path's other items.
func (s Store) Paths(ctx context.Context, namespace string, q *pb.PathQuery) (*pb.PathPage, error) {
	limit := records.PageSize(q.GetLimit())
	c, err := s.cursor(namespace, q.GetPrefix(), q.GetPageToken(), 20)
	if err != nil {
		return nil, err
	}
	page := &pb.PathPage{}
	page.NextPageToken, err = c.walk(ctx, 5*readsPerCall, func(item *pb.Item) (string, bool) {
		path := item.GetPath()
		skip := pathPrefix(path) + keyStart
		if depth := int(q.GetMaxDepth()); depth > 0 && len(path) >= depth {
			path = path[:depth]
			skip = pathPrefix(path)
		}
		page.Paths = append(page.Paths, &pb.Path{Labels: path})
		return records.Prefix(skip).End, len(page.GetPaths()) < limit
	})
	return page, err
}
