package postgreskv

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// PostgreSQL's error codes.
const (
	diskFull          = "53100"
	limitExceeded     = "54000"
	dataCorrupted     = "XX001"
	indexCorrupted    = "XX002"
	undefinedSchema   = "3F000"
	undefinedTable    = "42P01"
	undefinedFunction = "42883"
)

// rejection gives the code of an error with which the server undid a transaction, or else "". After a graver one,
// such as a full disk under the write-ahead log, it is unknown whether a commit was applied.
func rejection(err error) string {
	reply, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || reply.SeverityUnlocalized != "ERROR" {
		return ""
	}
	return reply.Code
}

// codeOf is UNAVAILABLE for whatever may pass when the server recovers, or its settings are put right.
func codeOf(err error) pb.ErrorCode {
	switch rejection(err) {
	case diskFull:
		return fault.StoreFull
	case limitExceeded:
		return fault.LimitExceeded
	case dataCorrupted, indexCorrupted:
		return fault.CorruptRecord
	default:
		return fault.Unavailable
	}
}

// mayBeSelective reports whether a batch was undone by an error that some of its operations might not meet alone.
func mayBeSelective(err error) bool { return codeOf(err) != fault.Unavailable }

// lacksTables reports whether the database has been replaced by an empty one.
func lacksTables(err error) bool {
	code := rejection(err)
	return code == undefinedSchema || code == undefinedTable || code == undefinedFunction
}

func (s *Store) failAll(count int, err error) []*pb.Outcome {
	code := codeOf(err)
	failure := fault.New(code, "PostgreSQL: %s", s.describe(err))
	if code == fault.StoreFull {
		failure = fault.New(code, "PostgreSQL's disk is full; enlarge it, or delete or prune threads")
	}
	outcomes := make([]*pb.Outcome, count)
	for i := range outcomes {
		outcomes[i] = kv.Failure(failure)
	}
	return outcomes
}

// describe is the text of err on one line and without the password, which a server or proxy may echo.
func (s *Store) describe(err error) string {
	text := err.Error()
	if s.password != "" {
		text = strings.ReplaceAll(text, s.password, "***")
	}
	return fault.Text(strings.Join(strings.Fields(text), " "))
}
