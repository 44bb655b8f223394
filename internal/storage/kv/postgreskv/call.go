package postgreskv

import (
	"context"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// typeMaps holds encoders, which are costly to make and not safe for concurrent use.
var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

var allBinary = []int16{pgtype.BinaryFormatCode}

// addCall adds a statement whose arguments and results are binary. Without a prepared statement, pgx itself
// would send them as text, at twice the size.
func addCall(statements *pgconn.Batch, sql string, args ...any) error {
	types := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(types)
	values := make([][]byte, len(args))
	oids := make([]uint32, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case int32:
			oids[i] = pgtype.Int4OID
		case []int32:
			oids[i] = pgtype.Int4ArrayOID
		case []string:
			oids[i] = pgtype.TextArrayOID
		case [][]byte:
			oids[i] = pgtype.ByteaArrayOID
		}
		var err error
		values[i], err = types.Encode(oids[i], pgtype.BinaryFormatCode, arg, nil)
		if err != nil {
			return fmt.Errorf("argument %d: %w", i+1, err)
		}
	}
	statements.ExecParams(sql, values, oids, allBinary, allBinary)
	return nil
}

// notNull keeps empty bytes from being sent as NULL.
func notNull(bytes []byte) []byte {
	if bytes == nil {
		return []byte{}
	}
	return bytes
}

// inTransaction makes one round trip that runs a call at READ COMMITTED, whatever the database's default is, and
// commits. It returns the call's rows.
func inTransaction(ctx context.Context, conn *pgconn.PgConn, sql string, args ...any) ([][][]byte, error) {
	statements := &pgconn.Batch{}
	statements.ExecParams(beginSQL, nil, nil, nil, nil)
	if err := addCall(statements, sql, args...); err != nil {
		return nil, err
	}
	statements.ExecParams("COMMIT", nil, nil, nil, nil)
	results, err := conn.ExecBatch(ctx, statements).ReadAll()
	if err != nil {
		return nil, err
	}
	return results[1].Rows, nil
}

const beginSQL = "BEGIN ISOLATION LEVEL READ COMMITTED"

// queryText runs statements, and returns the first row of the last as text by column. It is empty if there is none.
func queryText(ctx context.Context, conn *pgconn.PgConn, sql string) (map[string]string, error) {
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, err
	}
	row := map[string]string{}
	if last := results[len(results)-1]; len(last.Rows) > 0 {
		for i, field := range last.FieldDescriptions {
			row[field.Name] = string(last.Rows[0][i])
		}
	}
	return row, nil
}
