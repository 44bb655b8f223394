package httpapi

import (
	"cmp"
	"net/http"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/messages/langchain"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// runTiming has a run's options for when it starts, how long it may take and how many tokens, and who hears of its end.
type runTiming struct {
	Webhook         string           `json:"webhook"`
	AfterSeconds    seconds          `json:"after_seconds"`
	TimeoutSeconds  seconds          `json:"timeout_seconds"`
	QuestionTimeout *questionTimeout `json:"question_timeout"`
	Priority        int32            `json:"priority"`
	TokenBudget     uint64           `json:"token_budget"`
}

type questionTimeout struct {
	Seconds seconds `json:"seconds" jsonschema:"required"`
	// Default may be null, which is an answer.
	Default raw `json:"default"`
}

// seconds is a length of time, where 0 means none.
type seconds float64

const maxSeconds = 60 * maxMinutes

func (s seconds) check(name string) error {
	if s < 0 || s > maxSeconds {
		return invalid("%s must be a number of seconds from 0 to %d", name, maxSeconds)
	}
	return nil
}

func (s seconds) duration() *durationpb.Duration {
	if s == 0 {
		return nil
	}
	return durationpb.New(time.Duration(float64(s) * float64(time.Second)))
}

func (t runTiming) check() error {
	err := cmp.Or(t.AfterSeconds.check("after_seconds"), t.TimeoutSeconds.check("timeout_seconds"))
	if t.QuestionTimeout != nil {
		err = cmp.Or(err, t.QuestionTimeout.Seconds.check("question_timeout.seconds"))
	}
	return err
}

func (c *call) addTiming(request *pb.RunRequest, t runTiming, dialect *langchain.Dialect) error {
	if c.guarded && t.Priority > 0 {
		return &refusal{http.StatusForbidden, "only an operator may give a run a priority above 0"}
	}
	request.Webhook = t.Webhook
	request.Delay = t.AfterSeconds.duration()
	request.Timeout = t.TimeoutSeconds.duration()
	request.Priority = t.Priority
	request.TokenBudget = t.TokenBudget
	if given := t.QuestionTimeout; given != nil {
		request.QuestionTimeout = &pb.QuestionTimeout{
			After:         given.Seconds.duration(),
			DefaultAnswer: dialect.In(given.Default),
		}
	}
	return nil
}

func timeOrNull(t *timestamppb.Timestamp) *time.Time {
	if t == nil {
		return nil
	}
	return new(t.AsTime())
}
