package controller

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/rollout/stage"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	leaderDesc    = describe("hwrules_leader", "1 on the replica that leads.")
	errorsDesc    = describe("hwrules_document_errors", "Errors that keep rule files out of force.")
	nodesDesc     = describe("hwrules_nodes", "Nodes by rule and state.", "rule", "state")
	reasonsDesc   = describe("hwrules_unready_nodes", "Nodes on which a rule is not ready, by the reason.", "rule", "pool", "state", "reason")
	revisionsDesc = describe("hwrules_revision_nodes", "Nodes by the revision of a rule that they run.", "rule", "pool", "revision", "version")
	wantedDesc    = describe("hwrules_wanted_revision_nodes", "Nodes by the revision of a rule that they are yet to get.", "rule", "pool", "revision", "version")
	lostDesc      = describe("hwrules_lost_devices", "Devices of a rule that are gone while a pod holds them.", "rule")
	faultyDesc    = describe("hwrules_faulty_devices", "Devices that fail a check, and are not offered.", "device")
	suspectDesc   = describe("hwrules_suspect_devices", "Devices that have had PCIe errors or keep dropping off their bus, and are still offered.", "device")
	slotsDesc     = describe("hwrules_pool_slots", "Nodes that a pool may now have disrupted at once; the default pool has no name.", "pool")
	usedDesc      = describe("hwrules_pool_slots_used", "Nodes that hold a slot of a pool.", "pool")
	outDesc       = describe("hwrules_pool_nodes_out", "NotReady and cordoned nodes of a pool that hold no slot.", "pool")
	windowDesc    = describe("hwrules_pool_window_open", "1 while a disruption may begin in a pool, as it always may without windows.", "pool")
	editsDesc     = describe("hwrules_pool_waiting_edits", "Edited documents that have yet to be promoted to a pool, by the reason.", "pool", "reason")
	soakDesc      = describe("hwrules_pool_soak_end_timestamp_seconds", "When the first soak ends that a pool waits for.", "pool")
)

// gauges sends the values of one scrape.
type gauges chan<- prometheus.Metric

func (g gauges) set(desc *prometheus.Desc, value int, labels ...string) {
	g <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
}

func (m *monitor) collect(metrics chan<- prometheus.Metric) {
	g, term := gauges(metrics), m.term.Load()
	if term == nil {
		g.set(leaderDesc, 0)
		return
	}
	g.set(leaderDesc, 1)
	g.set(errorsDesc, term.problems.Errors())

	census := term.nodes.Census()
	for key, count := range census.Phases {
		g.set(nodesDesc, count, key.Rule, string(key.Phase))
	}
	for key, count := range census.Reasons {
		g.set(reasonsDesc, count, key.Rule, key.Pool, string(key.Phase), string(key.Reason))
	}
	for key, count := range census.Revisions {
		g.set(revisionsDesc, count, key.Rule, key.Pool, key.Revision, key.Version)
	}
	for key, count := range census.Wanted {
		g.set(wantedDesc, count, key.Rule, key.Pool, key.Revision, key.Version)
	}
	for rule, count := range census.LostDevices {
		g.set(lostDesc, count, rule)
	}
	for device, count := range census.Faulty {
		g.set(faultyDesc, count, device)
	}
	for device, count := range census.Suspect {
		g.set(suspectDesc, count, device)
	}
	for _, pool := range census.Pools {
		g.setPool(pool, term.stages.Stored().Pools[pool.Name])
	}
}

func (g gauges) setPool(pool nodecache.PoolCensus, progress stage.Pool) {
	g.set(slotsDesc, pool.Slots, pool.Name)
	g.set(usedDesc, pool.Used, pool.Name)
	g.set(outDesc, pool.Out, pool.Name)
	if now := time.Now(); pool.Spec != nil && pool.Spec.NextOpening(now).ClosedAt(now) {
		g.set(windowDesc, 0, pool.Name)
	} else {
		g.set(windowDesc, 1, pool.Name)
	}
	counts := map[string]int{}
	for _, edit := range progress.Waiting {
		if edit.Idle {
			counts["Idle"]++
		} else {
			counts[string(edit.Status().Reason)]++
		}
	}
	for reason, count := range counts {
		g.set(editsDesc, count, pool.Name, reason)
	}
	if ends := progress.NextSoakEnd(); !ends.IsZero() {
		g.set(soakDesc, int(ends.Unix()), pool.Name)
	}
}
