package cluster_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// writesSince lists what the controller has asked to change, leaving out dry runs, the Lease and these resources.
func (r *rig) writesSince(since time.Time, except ...string) (found []string) {
	r.t.Helper()
	writes, err := r.Writes(r.account.User, since)
	r.check(err)
	for _, write := range writes {
		if !write.DryRun && write.Resource != "leases" && !slices.Contains(except, write.Resource) {
			found = append(found, write.String())
		}
	}
	return found
}

// created counts the pods with such a name that the controller has made.
func (r *rig) created(prefix string) int {
	r.t.Helper()
	writes, err := r.Writes(r.account.User, time.Time{})
	r.check(err)
	return len(slices.DeleteFunc(writes, func(w lab.Write) bool {
		return w.DryRun || w.Resource != "pods" || w.Code != http.StatusCreated || !strings.HasPrefix(w.Name, prefix)
	}))
}

func TestIdleIsSilent(t *testing.T) {
	r := newRig(t)
	nodes := r.addNodes("node", 3, inPools("paused"))
	others := []string{
		pool("paused", "0"),
		document("Device", "widget", "match: [{usb: {vendor: 1e60, product: 0030}}]"),
		document("WorkloadMode", "use", "values: [a, b], default: a"),
		workloadRule("app", "v1", everywhere),
	}
	r.put("rules", append(others, driverRule("v1"))...)
	r.eventually(r.runs("driver", nodes...), r.runs("app", nodes...))
	// Neither a wait nor a fault is a reason to write again.
	r.put("rules", append(others, driverRule("v2"))...)
	r.put("broken", "kind: [")
	r.label("node-01", "hwrules.io/mode.use", "unknown")
	for _, node := range nodes {
		r.eventually(r.says(node, "driver", state.PoolPaused))
	}
	r.eventually(r.told("ConfigMap", "broken", "InvalidDocument"), r.told("Node", "node-01", "InvalidMode"))
	// Its mark comes a few seconds after its Event.
	r.eventually(func() error {
		broken, err := r.Client.CoreV1().ConfigMaps(r.namespace).Get(t.Context(), "broken", metav1.GetOptions{})
		return errors.Join(err, same("whether the ConfigMap is marked as broken", objects.IsMarkedBroken(broken), true))
	})
	r.settle()
	if len(r.writesSince(time.Time{})) == 0 {
		t.Fatal("the audit log does not show the controller")
	}

	since := time.Now()
	silent := func() error { return same("writes", r.writesSince(since), nil) }
	time.Sleep(moment)
	r.check(silent())
	r.restartController()
	r.check(measures(r.controller, `hwrules_nodes{rule="app",state="Ready"}`, 3)())
	time.Sleep(moment)
	r.check(silent())
}

func TestAHeartbeatCausesNoWork(t *testing.T) {
	r := newRig(t)
	r.addNode("beating", nil)
	r.addNode("marker", nil)
	r.put("app", workloadRule("app", "v1", everywhere))
	r.eventually(r.runs("app", "beating", "marker"))

	// A late event from the set-up can spoil one try, but work for heartbeats would spoil all.
	try := 0
	r.eventually(func() error {
		try++
		before := r.settle()
		for beat := range 5 {
			patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}],"images":[{"names":["image-%d"]}]}}`,
				time.Now().UTC().Format(time.RFC3339), beat)
			_, err := r.Client.CoreV1().Nodes().PatchStatus(t.Context(), "beating", patch)
			r.check(err)
		}
		// Events come in order, so the marker's work shows that the heartbeats have arrived.
		r.label("marker", "try", fmt.Sprint(try))
		return same("pieces of work", r.settle()-before, 1)
	})
}

func TestEveryReplicaIsHealthyAndOneLeads(t *testing.T) {
	r := newRig(t)
	nodes := r.addNodes("node", 4, inPools("half"))
	r.refuseImage("v1", nodes[0])
	r.put("rules", pool("half", "50%"), driverRule("v1"))
	r.eventually(
		measures(r.controller, `hwrules_nodes{rule="driver",state="Ready"}`, 3),
		measures(r.controller, `hwrules_nodes{rule="driver",state="Failed"}`, 1),
		measures(r.controller, `hwrules_pool_slots{pool="half"}`, 2),
		measures(r.controller, `hwrules_pool_slots_used{pool="half"}`, 0),
		measures(r.controller, `hwrules_pool_nodes_out{pool="half"}`, 0),
	)

	// The lease outlasts the test, so only handing it over lets the second replica lead.
	first := r.controller
	first.Args = append(first.Args, "--lease-duration", "1h")
	r.restartController()
	second := r.startController()
	r.stays(measures(first, "hwrules_leader", 1), measures(second, "hwrules_leader", 0))
	for _, url := range []string{first.URL, second.URL} {
		r.eventually(lab.HTTPReady(url+"/healthz"), lab.HTTPReady(url+"/readyz"))
	}
	first.Stop()
	r.check(same("the exit code", first.Wait(), 0))
	r.eventually(measures(second, "hwrules_leader", 1))
}
