package schedules

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // zones must not depend on the host that happens to have a tick

	cron "github.com/netresearch/go-cron"

	"github.com/stepmesh/stepmesh/internal/transport/fault"
)

const (
	maxExpression = 256
	// searchYears covers the longest gap between two Mondays that are the 29th of February.
	searchYears = 40
	allHours    = 1<<24 - 1
)

// As in cron, a day of the month and a day of the week each suffice if both are given.
var parser = cron.MustNewParser(
	cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow |
		cron.Descriptor | cron.Extended | cron.DowOrDom,
).WithMaxSearchYears(searchYears)

// calendar gives the ticks of an expression in a zone.
type calendar struct {
	// spec goes by a wall clock, which is written as a time in UTC.
	spec *cron.SpecSchedule
	zone *time.Location
}

func newCalendar(expression, zoneName string) (calendar, error) {
	zone, err := time.LoadLocation(cmp.Or(zoneName, "UTC"))
	if err != nil || zoneName == "Local" {
		return calendar{}, fault.New(fault.InvalidArgument,
			`there is no time zone %.80q; give an IANA name such as "Europe/Paris"`, zoneName)
	}
	refuse := func(cause string) error {
		return fault.New(fault.InvalidArgument, "%.300q is no cron expression: %.300s", expression, cause)
	}
	fields := strings.Fields(expression)
	switch {
	case len(expression) > maxExpression:
		return calendar{}, refuse("it is too long")
	case strings.Contains(expression, "TZ="):
		return calendar{}, refuse("give the time zone apart from it")
	case len(fields) == 6:
		// The second comes last here, as it does for LangGraph, and first for the parser.
		fields = append([]string{fields[5]}, fields[:5]...)
	case len(fields) != 5 && !strings.HasPrefix(strings.TrimSpace(expression), "@"):
		return calendar{}, refuse("it needs five fields: minute, hour, day of the month, month and day of the week")
	}
	parsed, err := parser.Parse("TZ=UTC " + strings.Join(fields, " "))
	if err != nil {
		return calendar{}, refuse(err.Error())
	}
	spec, isCalendar := parsed.(*cron.SpecSchedule)
	if !isCalendar {
		return calendar{}, refuse("write its times as fields, such as `*/5 * * * *`")
	}
	if spec.Next(time.Unix(0, 0).UTC()).IsZero() {
		return calendar{}, refuse("there is no such date")
	}
	return calendar{spec: spec, zone: zone}, nil
}

// next gives the first tick after a time, or zero.
//
// An expression that names every hour keeps its pace when clocks change. Any other ticks once for the times that clocks
// skip, at the moment of the change, and only the first time for those that they repeat.
func (c calendar) next(after time.Time) time.Time {
	keepsPace := c.spec.Hour&allHours == allHours
	// Each pass looks at one stretch of time in which the zone's offset stays the same.
	for within := after; ; {
		start, end := within.In(c.zone).ZoneBounds()
		if !end.IsZero() && !end.After(within) {
			end = within.Add(time.Hour) // on the last day of a leap year, Go may give a stretch that has ended
		}
		offset := c.offsetAt(within)
		wall := c.spec.Next(after.UTC().Add(offset))
		if wall.IsZero() {
			return wall
		}
		tick := wall.Add(-offset)
		if end.IsZero() || tick.Before(end) {
			repeated := c.offsetAt(start.Add(-time.Second)) - offset
			if keepsPace || start.IsZero() || !tick.Before(start.Add(repeated)) {
				return tick
			}
			after = tick
			continue
		}
		skipped := c.offsetAt(end) - offset
		if !keepsPace && tick.Before(end.Add(skipped)) {
			return end.UTC()
		}
		within = end
		after = end.Add(-time.Second)
	}
}

func (c calendar) offsetAt(t time.Time) time.Duration {
	_, seconds := t.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}
