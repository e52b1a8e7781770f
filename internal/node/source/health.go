package source

import (
	"fmt"
	"slices"
	"time"
)

// stallAfter is how far overdue a scan may be. Reading sysfs can block forever on a device that has hung.
const stallAfter = time.Minute

// status is the outcome of the latest step.
type status struct {
	at time.Time
	// failures mean that the file may not describe the hardware.
	failures []string
	// inputErrors are mistakes in Device files. They do not make the pod unready, because it may be nfd-worker's pod.
	inputErrors []string
}

// setStatus stores a step's outcome. It logs a problem when it first appears, and not at every retry.
func (s *Source) setStatus(st *status) {
	old := s.status.Swap(st)
	before, after := slices.Concat(old.failures, old.inputErrors), slices.Concat(st.failures, st.inputErrors)
	for _, problem := range after {
		if !slices.Contains(before, problem) {
			s.log.Error("keeping the last good state", "error", problem)
		}
	}
	if len(before) > 0 && len(after) == 0 {
		s.log.Info("the feature file is up to date")
	}
}

// Live fails when a restart would help. It returns every present problem either way.
func (s *Source) Live() (bool, []string) { return s.live(s.status.Load()) }

// Ready also fails while a bus cannot be scanned or the file cannot be written.
func (s *Source) Ready() (bool, []string) {
	st := s.status.Load()
	live, problems := s.live(st)
	return live && len(st.failures) == 0, problems
}

func (s *Source) live(st *status) (bool, []string) {
	problems := slices.Concat(st.failures, st.inputErrors)
	if age := time.Since(st.at); age > s.cfg.Interval+stallAfter {
		return false, append(problems, fmt.Sprintf("no scan has finished for %s", age.Round(time.Second)))
	}
	return true, problems
}
