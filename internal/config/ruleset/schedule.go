package ruleset

import (
	"regexp"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// cronParser reads what a CronJob's schedule does.
var cronParser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom)

// schedule is a set of readings of a wall clock. The library only searches it in UTC, because it miscounts where the clocks change.
type schedule struct{ calendar *cron.SpecSchedule }

// longestSkip is the furthest that a zone has put its clocks forward.
const longestSkip = 24 * time.Hour

// next returns the first moment after another at which a zone's clocks show a time of the schedule.
// A time that they skip comes when it would have come without the change.
func (s *schedule) next(after time.Time, zone *time.Location) time.Time {
	var first time.Time
	// Each turn searches one span in which the zone keeps its offset.
	for start := after.Add(-longestSkip).In(zone); first.IsZero() || start.Before(first); {
		offset, end := offsetAt(start), endOfSpan(start)
		from := after
		if start.After(after) {
			from = start.Add(-time.Second)
		}
		found := s.calendar.Next(from.UTC().Add(offset)).Add(-offset).In(zone)
		inSpan := end.IsZero() || found.Before(end.Add(max(0, offsetAt(end)-offset)))
		if inSpan && (first.IsZero() || found.Before(first)) {
			first = found
		}
		if start = end; end.IsZero() {
			break
		}
	}
	return first
}

func offsetAt(moment time.Time) time.Duration {
	_, seconds := moment.Zone()
	return time.Duration(seconds) * time.Second
}

// endOfSpan returns when a moment's offset may next change, or zero for never.
func endOfSpan(moment time.Time) time.Time {
	_, end := moment.ZoneBounds()
	// On the last day of a leap year, Go gives the start of that day.
	if !end.IsZero() && !end.After(moment) {
		return end.Add(24 * time.Hour)
	}
	return end
}

func (c *checker) schedule(at path, text string) *schedule {
	const expected = `expected a minute, hour, day of the month, month and day of the week, such as "0 2 * * 6"`
	if strings.Contains(text, "TZ=") {
		c.errorf(at, "the schedule names a time zone; put that in timeZone")
		return nil
	}
	parsed, err := cronParser.Parse(text)
	if err != nil {
		c.errorf(at, "invalid schedule %q: %v; %s", text, err, expected)
		return nil
	}
	calendar, byCalendar := parsed.(*cron.SpecSchedule)
	if !byCalendar {
		c.errorf(at, "the schedule %q names no time of day; %s", text, expected)
		return nil
	}
	if !namesSunday(text) {
		calendar.Dow &^= sunday
	}
	// Leap days can be eight years apart.
	calendar.MaxSearchYears, calendar.Location = 9, time.UTC
	if calendar.Next(time.Unix(0, 0)).IsZero() {
		c.errorf(at, "the schedule %q names a day that never comes", text)
		return nil
	}
	return &schedule{calendar}
}

const sunday = 1 << time.Sunday

// openStep finds a weekday with a step and no end, such as 1/2.
var openStep = regexp.MustCompile(`^(\w+)/.*`)

// namesSunday is false if only such a step reaches Sunday. A CronJob's week ends on Saturday, and the library's on a second Sunday.
func namesSunday(text string) bool {
	fields := strings.Fields(text)
	days := strings.Split(fields[len(fields)-1], ",")
	for i, day := range days {
		days[i] = openStep.ReplaceAllString(day, "$1")
	}
	fields[len(fields)-1] = strings.Join(days, ",")
	parsed, _ := cronParser.Parse(strings.Join(fields, " ")) // It was valid with its steps.
	calendar, byCalendar := parsed.(*cron.SpecSchedule)
	return byCalendar && calendar.Dow&sunday != 0
}
