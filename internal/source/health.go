package source

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

// stallAfter is how far overdue a scan may be. A read of sysfs can hang on a wedged device.
const stallAfter = time.Minute

// status is the outcome of the latest step.
type status struct {
	at time.Time
	// failures mean that the file may not describe the hardware.
	failures []string
	// faults are in the users' input. They do not make the pod unready, which may be nfd-worker's.
	faults []string
}

// report logs each problem when it begins and when it ends, not at every retry.
func (s *Source) report(st *status) {
	old := s.status.Swap(st)
	before, after := slices.Concat(old.failures, old.faults), slices.Concat(st.failures, st.faults)
	for _, problem := range after {
		if !slices.Contains(before, problem) {
			s.log.Error("keeping the last good state", "error", problem)
		}
	}
	if len(before) > 0 && len(after) == 0 {
		s.log.Info("the feature file is up to date")
	}
}

// Handler serves /healthz, which fails when a restart would help, and /readyz,
// which also fails while a bus cannot be scanned or the file cannot be written.
func (s *Source) Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" && r.URL.Path != "/readyz" {
			http.NotFound(w, r)
			return
		}
		st := s.status.Load()
		code, verdict := http.StatusOK, "ok"
		switch age := time.Since(st.at); {
		case age > s.cfg.Interval+stallAfter:
			code, verdict = http.StatusServiceUnavailable, fmt.Sprintf("no scan has finished for %s", age.Round(time.Second))
		case r.URL.Path == "/readyz" && len(st.failures) > 0:
			code, verdict = http.StatusServiceUnavailable, "not ready"
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(code)
		for _, line := range slices.Concat([]string{verdict}, st.failures, st.faults) {
			_, _ = fmt.Fprintln(w, line)
		}
	})
}
