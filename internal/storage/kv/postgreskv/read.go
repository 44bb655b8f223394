package postgreskv

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// scan is the reads of a batch that one call of read.sql or count.sql serves, as its arguments.
type scan struct {
	sql    string
	counts bool

	names         []string
	starts, stops [][]byte
	limits        []int32
	pages         []kv.Page
}

// add returns the outcome that collect will fill in.
func (c *scan) add(op *pb.Operation) *pb.Outcome {
	read := op.GetRead()
	c.names = append(c.names, kv.TableID(op, read.GetTable()))
	c.starts = append(c.starts, notNull(read.GetStart()))
	c.stops = append(c.stops, notNull(read.GetEnd()))
	c.limits = append(c.limits, int32(read.GetLimit()))
	page := kv.NewPage(read)
	c.pages = append(c.pages, page)
	return page.Outcome
}

func (c *scan) arguments() []any {
	if c.counts {
		return []any{c.names, c.starts, c.stops}
	}
	return []any{c.names, c.starts, c.stops, c.limits, int32(kv.MaxReadBytes)}
}

// collect takes in a result. Whoever closes the batch gets its error.
func (c *scan) collect(rows *pgconn.ResultReader) {
	for rows.NextRow() {
		row := rows.Values()
		page := &c.pages[binary.BigEndian.Uint32(row[0])-1]
		if c.counts {
			page.Outcome.Count = new(binary.BigEndian.Uint64(row[1]))
		} else {
			page.Add(bytes.Clone(row[1]), bytes.Clone(row[2]))
		}
	}
	_, _ = rows.Close()
}

func (s *Store) read(ctx context.Context, ops []*pb.Operation) []*pb.Outcome {
	return s.together(ops, func(ops []*pb.Operation) ([]*pb.Outcome, error) { return s.query(ctx, ops) })
}

// query runs reads in one round trip.
func (s *Store) query(ctx context.Context, ops []*pb.Operation) ([]*pb.Outcome, error) {
	forward := &scan{sql: "SELECT * FROM stepmesh.read_asc_v1($1, $2, $3, $4, $5)"}
	backward := &scan{sql: "SELECT * FROM stepmesh.read_desc_v1($1, $2, $3, $4, $5)"}
	counting := &scan{sql: "SELECT * FROM stepmesh.count_v1($1, $2, $3)", counts: true}
	outcomes := make([]*pb.Outcome, len(ops))
	for i, op := range ops {
		switch {
		case op.GetRead().GetCount():
			outcomes[i] = counting.add(op)
		case op.GetRead().GetReverse():
			outcomes[i] = backward.add(op)
		default:
			outcomes[i] = forward.add(op)
		}
	}
	statements := &pgconn.Batch{}
	var sent []*scan
	for _, c := range []*scan{forward, backward, counting} {
		if len(c.names) == 0 {
			continue
		}
		if err := addCall(statements, c.sql, c.arguments()...); err != nil {
			return nil, err
		}
		sent = append(sent, c)
	}
	err := s.use(ctx, func(ctx context.Context, conn *pgconn.PgConn) error {
		results := conn.ExecBatch(ctx, statements)
		for i := 0; results.NextResult(); i++ {
			sent[i].collect(results.ResultReader())
		}
		return results.Close()
	})
	return outcomes, err
}
