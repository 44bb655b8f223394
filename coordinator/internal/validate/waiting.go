package validate

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	maxEventText = 256
	maxEventData = 1 << 20
	// longestWait keeps every time well within what Unix nanoseconds can hold.
	longestWait = 100 * 365 * 24 * time.Hour
)

// SentEvent checks an event, and compacts its data.
func SentEvent(event *pb.SentEvent) error {
	var check Checker
	check.eventName(event.GetName(), event.GetKey())
	if check.Err() != nil {
		return check.Err()
	}
	check.Size("the event's id", len(event.GetId()), maxEventText)
	check.Size("the event's data", len(event.GetData()), maxEventData)
	check.Optional("the event's data", &event.Data)
	return check.Err()
}

// EventWait checks a task's wait for an event.
func EventWait(wait *pb.EventWait) error {
	var check Checker
	check.eventName(wait.GetName(), wait.GetKey())
	check.duration("the timeout of a wait for an event", wait.GetTimeout())
	return check.Err()
}

func (c *Checker) eventName(name, key string) {
	if name == "" {
		c.Add(fault.New(fault.InvalidArgument, "an event needs a name"))
	}
	c.Size("the event's name", len(name), maxEventText)
	c.Size("the event's key", len(key), maxEventText)
}

// QuestionTimeout checks one that may be nil, and compacts its default answer.
func (c *Checker) QuestionTimeout(timeout *pb.QuestionTimeout) {
	if timeout == nil {
		return
	}
	if timeout.GetAfter().AsDuration() == 0 {
		c.Add(fault.New(fault.InvalidArgument, "a question's timeout must be longer than 0"))
	}
	c.duration("a question's timeout", timeout.GetAfter())
	c.Optional("a question's default answer", &timeout.DefaultAnswer)
}

func (c *Checker) duration(what string, d *durationpb.Duration) {
	if length := d.AsDuration(); length < 0 || length > longestWait {
		c.Add(fault.New(fault.InvalidArgument, "%s must be between 0 and 100 years, and is %s", what, length))
	}
}
