package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

var clockErrors = []time.Duration{0, -7 * time.Hour, 24 * time.Hour}

// minutesWithDeeds lets so many minutes pass, and returns those in which a pod ran or was evicted.
func (s scenario) minutesWithDeeds(count int) (minutes []int) {
	s.deeds()
	for minute, began := 1, s.now; minute <= count; minute++ {
		s.after(began.Add(time.Duration(minute) * time.Minute).Sub(s.now))
		if len(s.deeds()) > 0 {
			minutes = append(minutes, minute)
		}
	}
	return minutes
}

func TestABuildsPauseCountsFromItsEndWhateverTheNodesClockSays(t *testing.T) {
	for _, clockError := range clockErrors {
		s, n := withBuiltRule(t)
		n.clockSkew, n.taskTime = clockError, 5*time.Minute-30*time.Second
		s.put(builtRule(brokenSource, 0))
		s.expect(fmt.Sprint("the builds' ends with a clock off by ", clockError), s.minutesWithDeeds(20), []int{5, 11, 18})
	}
}

func TestACheckCountsForAnHourWhateverTheNodesClockSays(t *testing.T) {
	for _, clockError := range clockErrors {
		for wait, checks := range map[time.Duration]int{50 * time.Minute: 1, 70 * time.Minute: 2} {
			s := begin(t, []string{"a", npu})
			n := s.nodes[0]
			n.clockSkew = clockError
			s.setLabel(n, mode, "vm")
			s.stepUntil(n, func() bool { return slices.Contains(s.log, "n0: check vfio: Done") })
			s.documents.budget = "0"
			s.settle()
			s.after(wait)
			s.documents.budget = "1"
			s.settle()
			got := strings.Count(strings.Join(s.deeds(), "\n"), "check vfio")
			s.expect(fmt.Sprint("checks in ", wait, " with a clock off by ", clockError), got, checks)
		}
	}
}
