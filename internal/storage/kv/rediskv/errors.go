package rediskv

import (
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/stepmesh/stepmesh/internal/storage/kv"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// replyCode is the first word of an error that Redis sent, or "" for any other error.
func replyCode(err error) string {
	reply, ok := errors.AsType[redis.Error](err)
	if !ok {
		return ""
	}
	code, _, _ := strings.Cut(reply.Error(), " ")
	return code
}

func (s *Store) failure(err error) *pb.Outcome {
	code := fault.Unavailable
	switch replyCode(err) {
	case "OOM":
		return kv.Failure(fault.New(fault.StoreFull,
			"Redis has reached maxmemory; raise it, or delete or prune threads, as `stepmesh doctor` explains"))
	case "WRONGTYPE":
		code = fault.CorruptRecord
	case "ERR":
		// Other errors pass when the server recovers or its settings are put right. One that is
		// raised by a script would only come back.
		if strings.Contains(err.Error(), "user_script") && !strings.Contains(err.Error(), "ACL") {
			code = fault.Internal
		}
	}
	return kv.Failure(fault.New(code, "Redis: %s", s.describe(err)))
}

// describe is the text of err without passwords, which a server or proxy may echo.
func (s *Store) describe(err error) string {
	text := err.Error()
	for _, password := range s.passwords {
		if password != "" {
			text = strings.ReplaceAll(text, password, "***")
		}
	}
	return fault.Text(text)
}
