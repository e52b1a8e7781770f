package ruleset_test

import (
	"archive/zip"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cronjob "github.com/robfig/cron/v3"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
)

func zonesOfGo(t *testing.T) (names []string) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib/time/zoneinfo.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = archive.Close() }()
	for _, file := range archive.File {
		names = append(names, file.Name)
	}
	if len(names) < 500 {
		t.Fatalf("Go has only %d zones", len(names))
	}
	return names
}

// Every offset in use, and every change of one, is a whole number of quarter hours.
const (
	quarter        = 15 * time.Minute
	quartersPerDay = 96
)

// watchClock returns what a zone's clock reads at each quarter hour, in quarter hours since 1970.
func watchClock(zone *time.Location, from time.Time, days int) []int {
	offset := func(i int) int {
		_, seconds := from.Add(time.Duration(i) * quarter).In(zone).Zone()
		return seconds / 900
	}
	readings := make([]int, 0, days*quartersPerDay)
	for day := 0; day < cap(readings); day += quartersPerDay {
		now, tomorrow := offset(day), offset(day+quartersPerDay)
		for i := day; i < day+quartersPerDay; i++ {
			if now != tomorrow {
				now = offset(i)
			}
			readings = append(readings, int(from.Unix()/900)+i+now)
		}
	}
	return readings
}

// openings says at which of those quarter hours a window opens that is due at one reading in each period.
func openings(readings []int, due, period int) []bool {
	opens := make([]bool, len(readings))
	for i := 1; i < len(readings); i++ {
		opens[i] = opens[i] || readings[i]%period == due
		for skipped := readings[i-1] + 1; skipped < readings[i]; skipped++ {
			if skipped%period == due {
				opens[i+skipped-readings[i-1]-1] = true
			}
		}
	}
	return opens
}

func TestWindowsAgreeWithTheWallClockInEveryZone(t *testing.T) {
	// 1970 began on a Thursday.
	const week, saturday, sunday = 7 * quartersPerDay, 2 * quartersPerDay, 3 * quartersPerDay
	schedules := []struct {
		text        string
		due, period int
	}{
		{"0 0 * * *", 0, quartersPerDay}, {"30 2 * * *", 10, quartersPerDay},
		{"30 23 * * 6", saturday + 94, week}, {"30 0 * * 0", sunday + 2, week}, {"45 1 * * 0", sunday + 7, week}, {"0 3 * * 0", sunday + 12, week},
	}
	// The year takes in a leap day, and the end of a leap year.
	from := time.Date(2028, 1, 10, 0, 0, 0, 0, time.UTC)
	for _, name := range zonesOfGo(t) {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		var pools string
		for i, s := range schedules {
			pools += poolWith(fmt.Sprint("p", i), fmt.Sprintf("windows: [{schedule: %q, duration: 10m, timeZone: %q}]", s.text, name))
		}
		set, readings := rulesettest.Set(t, pools), watchClock(zone, from, 380)
		for i, s := range schedules {
			if err := followWindows(set.Pools[i], from, openings(readings, s.due, s.period)); err != nil {
				t.Errorf("%q in %s: %v", s.text, name, err)
			}
		}
	}
}

// followWindows asks for each window as the one before it closes, and in its own last second.
func followWindows(pool *ruleset.Pool, from time.Time, opens []bool) error {
	closed := from.Add(10 * time.Minute)
	for i, opensNow := range opens {
		if !opensNow {
			continue
		}
		want := from.Add(time.Duration(i) * quarter)
		closes := want.Add(10 * time.Minute)
		for _, now := range []time.Time{closed, closes.Add(-time.Second)} {
			if got := pool.NextOpening(now); !got.Opens.Equal(want) || !got.Closes.Equal(closes) {
				return fmt.Errorf("at %s the window is %v; want it to open at %s", now, got, want.In(got.Opens.Location()))
			}
		}
		closed = closes
	}
	return nil
}

// The oracle is the library with which Kubernetes reads a CronJob.
func TestAScheduleMeansWhatACronJobsDoes(t *testing.T) {
	schedules := []string{"@yearly", "@monthly", "@weekly", "@daily", "@midnight", "@hourly", "5/20 1/7 * * *", "0 0 1 2/3 *", "0 0 29 FEB ?"}
	for _, day := range []string{"*", "?", "*/1", "*/2", "1-7", "3/10", "31"} {
		for _, weekday := range []string{"*", "?", "*/1", "*/2", "*/3", "0/2", "1/1", "1/2", "1/3", "2/5", "5/2", "6/1", "mon/2", "1/2,0", "0,1/2", "1/2,4/3", "1-5/2", "SUN", "6"} {
			schedules = append(schedules, "0 2 "+day+" * "+weekday)
		}
	}
	for _, text := range schedules {
		oracle, err := cronjob.ParseStandard(text)
		if err != nil {
			t.Fatal(err)
		}
		pool := rulesettest.Set(t, windowWith(fmt.Sprintf("schedule: %q, duration: 1m", text))).Pool("p")
		now := time.Date(2028, 1, 1, 0, 1, 0, 0, time.UTC)
		for now.Year() == 2028 {
			got, want := pool.NextOpening(now), oracle.Next(now)
			if !got.Opens.Equal(want) {
				t.Errorf("after %s, %q opens at %s; want %s", now, text, got.Opens, want)
				break
			}
			now = got.Closes
		}
	}
}
