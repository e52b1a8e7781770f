package cluster_test

import (
	"errors"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// interruptRollout lets a fault strike in the midst of a driver change, and wants the change to end as if it had not.
// The fault may call goesOn to wait for more nodes to change.
func (r *rig) interruptRollout(fault func(goesOn func())) {
	nodes := r.addNodes("node", 8, inPools("workers"))
	r.withDriver(pool("workers", "2"), pluginRule)
	r.eventually(r.runs("plugin", nodes...))
	// However fast the others are, this one keeps the rollout from ending before the fault.
	lift := r.protect(nodes[0])
	r.watchBudgets(map[string]int{"workers": 2})

	r.put("rules", pool("workers", "2"), pluginRule, driverRule("v2"))
	changed := func(count int) func() error {
		return func() error {
			if len(slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return r.loaded("v2", node)() != nil })) < count {
				return errors.New("the rollout has not got that far")
			}
			return nil
		}
	}
	r.eventually(changed(1))
	fault(func() { r.eventually(changed(4)) })

	lift()
	r.eventually(r.loaded("v2", nodes...), r.runs("driver", nodes...), r.runs("plugin", nodes...), r.tainted(), r.hasDaemonSets("driver", 1))
	r.check(r.suffered(oneDisplacement, nodes...)())
}

func TestTheAPIServerDownForAMinute(t *testing.T) {
	r := ownRig(t)
	r.interruptRollout(func(func()) {
		r.APIServer.Kill()
		time.Sleep(time.Minute)
		// A restart would mend nothing, so the liveness probe must not ask for one.
		r.check(lab.HTTPReady(r.controller.URL + "/healthz")())
		r.eventually(measures(r.controller, "hwrules_leader", 0))
		r.check(r.APIServer.Start())
	})
}

// leaderOf waits until a replica leads.
func (r *rig) leaderOf(replicas ...*lab.Controller) (leader *lab.Controller) {
	r.t.Helper()
	r.eventually(func() error {
		for _, leader = range replicas {
			if measures(leader, "hwrules_leader", 1)() == nil {
				return nil
			}
		}
		return errors.New("no replica leads")
	})
	return leader
}

func TestTheLeaderKilledWithAReplicaStandingBy(t *testing.T) {
	r := newRig(t, "--lease-duration", "4s")
	second := r.startController("--lease-duration", "4s")
	r.interruptRollout(func(func()) { r.leaderOf(r.controller, second).Kill() })
}

func TestAFrozenLeaderThatWakesDoesNoHarm(t *testing.T) {
	r := newRig(t, "--lease-duration", "4s")
	second := r.startController("--lease-duration", "4s")
	r.interruptRollout(func(goesOn func()) {
		leader := r.leaderOf(r.controller, second)
		r.check(leader.Signal(syscall.SIGSTOP))
		goesOn()
		r.check(leader.Signal(syscall.SIGCONT))
	})
}
