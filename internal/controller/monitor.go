package controller

import (
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hwrules/hwrules/internal/controller/documents"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/stages"
)

// monitor serves health and metrics, across terms of leadership.
type monitor struct {
	// ready is set once the replica has seen who leads, which shows that it can reach the API server.
	ready atomic.Bool
	// term is set while the replica leads.
	term atomic.Pointer[term]

	errors   prometheus.Counter
	duration prometheus.Histogram
}

// term is what the metrics read of a leader.
type term struct {
	nodes    *nodecache.Cache
	stages   *stages.Tracker
	problems *documents.Problems
}

func newMonitor() *monitor {
	return &monitor{
		errors: prometheus.NewCounter(prometheus.CounterOpts{Name: "hwrules_reconcile_errors_total", Help: "Pieces of work that failed and were queued again."}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "hwrules_reconcile_duration_seconds", Help: "Time taken by one node, DaemonSet or load of the documents.",
			// The alert's threshold is a bound. Within a bucket, Prometheus would take 2.1 seconds for more than 5.
			Buckets: append(prometheus.ExponentialBuckets(0.0005, 4, 7), 5, 8.192, 32.768),
		}),
	}
}

func (m *monitor) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.errors, m.duration, prometheus.CollectorFunc(m.collect),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {
		// This takes the cache's lock, so the probe times out if planning is stuck.
		if term := m.term.Load(); term != nil {
			term.nodes.RuleInUse("")
		}
	})
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !m.ready.Load() {
			http.Error(w, "the Lease has not been read yet", http.StatusServiceUnavailable)
		}
	})
	return mux
}
