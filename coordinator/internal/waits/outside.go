package waits

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/engine/spec"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// This file words the waits for what is outside a run: events, limits and delays.

func shown(t *timestamppb.Timestamp) string { return t.AsTime().Format(time.RFC3339) }

func describeEvent(t Task, _ time.Time) (detail, advice string) {
	wait := Event(t.Event)
	return wait.GetDetail(), wait.GetAdvice()
}

// Event describes one wait for an event.
func Event(awaited *pb.AwaitedEvent) *pb.Wait {
	detail := fmt.Sprintf("%q waits for the event %q", awaited.GetNode(), awaited.GetName())
	if awaited.GetKey() != "" {
		detail += fmt.Sprintf(" with the key %q", awaited.GetKey())
	}
	if awaited.GetDeadline() != nil {
		detail += " until " + shown(awaited.GetDeadline())
	}
	return &pb.Wait{
		Kind:   pb.WaitKind_WAIT_KIND_EVENT,
		Detail: detail,
		Advice: "Send the event, as `stepmesh send` does.",
	}
}

// Delay is for a thread with a run that has one.
func Delay(until *timestamppb.Timestamp) *pb.Wait {
	return &pb.Wait{
		Kind:   pb.WaitKind_WAIT_KIND_DELAY,
		Detail: "a run is to start at " + shown(until),
		Advice: "Nothing is wrong: it starts by itself, unless it is cancelled.",
	}
}

func describeLimit(t Task, now time.Time) (detail, advice string) {
	var named []string
	for _, use := range t.Uses {
		for _, limit := range t.Limits {
			if limit.GetName() == use.GetLimit() {
				named = append(named, fmt.Sprintf("the limit %q (%s)", limit.GetName(), terms(limit, use.GetKey())))
			}
		}
	}
	if len(named) == 0 {
		named = []string{"a limit"}
	}
	detail = fmt.Sprintf("%s has waited %s for %s", t.quotedName(), between(t.Since, now), strings.Join(named, " or "))
	return detail, "It starts when the limit has room for it. Raise the limit, or give the run a higher priority."
}

// terms says what a limit allows the tasks of a key.
func terms(limit *pb.Limit, key string) string {
	all := allowed(limit.GetTotal(), "")
	if limit.GetPool() != "" && limit.GetTotal().GetConcurrency() == 0 {
		all = append(all, "as many at once as the pool has slots")
	}
	all = append(all, allowed(limit.GetPerKey(), fmt.Sprintf(" for the key %.100q", key))...)
	return strings.Join(all, ", ")
}

func allowed(allowance *pb.Allowance, whom string) (phrases []string) {
	if allowance.GetConcurrency() > 0 {
		phrases = append(phrases, fmt.Sprintf("%d at once%s", allowance.GetConcurrency(), whom))
	}
	if allowance.GetRate() > 0 {
		phrases = append(phrases, fmt.Sprintf("%d in %s%s", allowance.GetRate(), allowance.GetPer().AsDuration(), whom))
	}
	return phrases
}

// outside sums up, for OfRun, the limits and the events that a run's tasks wait for.
func outside(tasks []Task) (waits []*pb.Wait) {
	limits := map[string]bool{}
	events := map[string]bool{}
	for _, t := range tasks {
		for _, use := range t.Uses {
			limits[use.GetLimit()] = true
		}
		if t.Event != nil {
			events[t.Event.GetName()] = true
		}
	}
	if len(limits) > 0 {
		detail := "waiting for the limit " + spec.List(slices.Sorted(maps.Keys(limits)))
		waits = append(waits, &pb.Wait{Kind: pb.WaitKind_WAIT_KIND_LIMIT, Detail: detail})
	}
	if len(events) > 0 {
		detail := "waiting for the event " + spec.List(slices.Sorted(maps.Keys(events)))
		waits = append(waits, &pb.Wait{Kind: pb.WaitKind_WAIT_KIND_EVENT, Detail: detail})
	}
	return waits
}
