package source

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"
)

const (
	healthTimeout        = 2 * time.Second
	maxHealthHeaderBytes = 8 << 10
)

// healthCheck reports whether a probe passes, and returns lines for the response's body.
type healthCheck func() (ok bool, details []string)

// HealthServer returns the server that answers the kubelet's probes on /healthz and /readyz.
func (s *Source) HealthServer() *http.Server {
	return newHealthServer(healthChecks{"/healthz": s.Live, "/readyz": s.Ready}, s.log)
}

func newHealthServer(checks healthChecks, log *slog.Logger) *http.Server {
	server := &http.Server{
		Handler:           checks,
		ReadHeaderTimeout: healthTimeout,
		ReadTimeout:       healthTimeout,
		WriteTimeout:      healthTimeout,
		MaxHeaderBytes:    maxHealthHeaderBytes,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	// The kubelet opens a new connection for each probe.
	server.SetKeepAlivesEnabled(false)
	return server
}

// healthChecks is a handler that runs the check for the request's path.
type healthChecks map[string]healthCheck

func (checks healthChecks) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		http.Error(w, "expected GET or HEAD", http.StatusBadRequest)
		return
	}
	check, known := checks[r.URL.Path]
	if !known {
		http.Error(w, "not found", http.StatusNotFound)
		return
	}

	ok, details := check()
	code, summary := http.StatusOK, "ok"
	if !ok {
		code, summary = http.StatusServiceUnavailable, "failing"
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	// A client that has hung up needs no answer.
	_, _ = io.WriteString(w, strings.Join(append([]string{summary}, details...), "\n")+"\n")
}
