package schedules

import (
	"strings"
	"testing"
	"time"
)

func TestTicks(t *testing.T) {
	const layout = "2006-01-02T15:04:05-07:00"
	for _, c := range []struct{ name, expression, zone, after, want string }{
		{"weekdays", "30 9 * * MON-FRI", "Asia/Kolkata", "2027-01-01T09:30:00+05:30", "01-04T09:30:00+05:30"},
		{
			"the second comes last", "* * * * * */20", "", "2027-01-01T00:00:20+00:00",
			"01-01T00:00:40+00:00 01-01T00:01:00+00:00",
		},
		{
			"either day suffices", "0 0 13 * 5", "", "2027-01-09T00:00:00+00:00",
			"01-13T00:00:00+00:00 01-15T00:00:00+00:00",
		},
		{"Sunday is 7 too", "0 0 * * 7", "", "2027-01-01T00:00:00+00:00", "01-03T00:00:00+00:00"},
		{"the last day", "0 0 L * *", "", "2027-02-01T00:00:00+00:00", "02-28T00:00:00+00:00"},
		{"the second Monday", "0 0 * * 1#2", "", "2027-01-01T00:00:00+00:00", "01-11T00:00:00+00:00"},
		{"over two changes", "0 9 1 1 *", "Europe/Paris", "2027-01-02T00:00:00+01:00", "01-01T09:00:00+01:00"},
		{
			"a skipped time ticks at the change", "30 2 * * *", "America/New_York", "2027-03-13T12:00:00-05:00",
			"03-14T03:00:00-04:00 03-15T02:30:00-04:00",
		},
		{
			"several skipped times tick once", "0,30 2,3 * * *", "America/New_York", "2027-03-13T12:00:00-05:00",
			"03-14T03:00:00-04:00 03-14T03:30:00-04:00",
		},
		{
			"a doubled time ticks the first time", "30 1 * * *", "America/New_York", "2027-11-06T12:00:00-04:00",
			"11-07T01:30:00-04:00 11-08T01:30:00-05:00",
		},
		{
			"every hour keeps its pace in spring", "30 * * * *", "America/New_York", "2027-03-14T01:00:00-05:00",
			"03-14T01:30:00-05:00 03-14T03:30:00-04:00",
		},
		{
			"and in autumn", "0 * * * *", "America/New_York", "2027-11-07T00:30:00-04:00",
			"11-07T01:00:00-04:00 11-07T01:00:00-05:00 11-07T02:00:00-05:00",
		},
		{
			"a skipped midnight", "@daily", "America/Santiago", "2027-09-04T12:00:00-04:00",
			"09-05T01:00:00-03:00 09-06T00:00:00-03:00",
		},
		{
			"half an hour is skipped", "15 2 * * *", "Australia/Lord_Howe", "2027-10-02T12:00:00+10:30",
			"10-03T02:30:00+11:00 10-04T02:15:00+11:00",
		},
		{
			"the end of a leap year past the zone's table", "0 12 * * *", "Europe/Paris", "2040-12-30T13:00:00+01:00",
			"12-31T12:00:00+01:00 01-01T12:00:00+01:00",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			times, err := newCalendar(c.expression, c.zone)
			if err != nil {
				t.Fatal(err)
			}
			tick, err := time.Parse(layout, c.after)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for range strings.Fields(c.want) {
				tick = times.next(tick)
				got = append(got, tick.In(times.zone).Format(layout[len("2006-"):]))
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestBadExpressions(t *testing.T) {
	for _, expression := range []string{"", "@every 5m", "@often", "TZ=UTC * * * * *", "* * * * * * *", "*/0 * * * *"} {
		if _, err := newCalendar(expression, ""); err == nil || !strings.Contains(err.Error(), "no cron expression") {
			t.Errorf("%q gave %v", expression, err)
		}
	}
}
