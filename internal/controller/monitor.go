package controller

import (
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hwrules/hwrules/internal/controller/nodecache"
)

var (
	leaderDesc = prometheus.NewDesc("hwrules_leader", "1 on the replica that leads.", nil, nil)
	nodesDesc  = prometheus.NewDesc("hwrules_nodes", "Nodes by rule and state.", []string{"rule", "state"}, nil)
	slotsDesc  = prometheus.NewDesc("hwrules_pool_slots", "Nodes that a pool may have disrupted at once; the default pool has no name.", []string{"pool"}, nil)
	usedDesc   = prometheus.NewDesc("hwrules_pool_slots_used", "Nodes that hold a slot of a pool.", []string{"pool"}, nil)
)

// monitor serves health and metrics, across terms of leadership.
type monitor struct {
	// ready is set once the replica has seen who leads, which shows that it can reach the API server.
	ready atomic.Bool
	// nodes is set while the replica leads.
	nodes atomic.Pointer[nodecache.Cache]

	errors         prometheus.Counter
	duration       prometheus.Histogram
	documentErrors prometheus.Gauge
}

func newMonitor() *monitor {
	return &monitor{
		errors: prometheus.NewCounter(prometheus.CounterOpts{Name: "hwrules_reconcile_errors_total", Help: "Pieces of work that failed and were queued again."}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "hwrules_reconcile_duration_seconds", Help: "Time taken by one node, DaemonSet or load of the documents.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 4, 9),
		}),
		documentErrors: prometheus.NewGauge(prometheus.GaugeOpts{Name: "hwrules_document_errors", Help: "Errors that keep rule files out of force."}),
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
		if nodes := m.nodes.Load(); nodes != nil {
			nodes.RuleInUse("")
		}
	})
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !m.ready.Load() {
			http.Error(w, "the Lease has not been read yet", http.StatusServiceUnavailable)
		}
	})
	return mux
}

func (m *monitor) collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	nodes := m.nodes.Load()
	if nodes == nil {
		gauge(leaderDesc, 0)
		return
	}
	gauge(leaderDesc, 1)
	metrics <- m.documentErrors

	phases, slots := nodes.Counts()
	for _, count := range phases {
		gauge(nodesDesc, count.Nodes, count.Rule, string(count.Phase))
	}
	for _, count := range slots {
		gauge(slotsDesc, count.Limit, count.Pool)
		gauge(usedDesc, count.Used, count.Pool)
	}
}
