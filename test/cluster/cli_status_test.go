package cluster_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

func TestStatusFollowsARollout(t *testing.T) {
	r := newRig(t)
	r.addNode("a", nil)
	r.addNode("b", inPools("own"))
	r.withDriver(pool("own", "1"))
	lift := r.protect("a")
	blocker := "PodDisruptionBudget " + r.apps + "/keep allows no eviction of user-a"
	watch := r.startCLI("status", "--watch")
	r.eventually(func() error { return shows(watch.Log(), "a Ready\nb Ready\n") })

	// The controller has yet to see the edit when --wait starts, and the old state must not pass for the result.
	r.controller.Stop()
	r.put("rules", pool("own", "1"), driverRule("v2"))
	wait := r.startCLI("status", "--wait")
	r.eventually(func() error { return shows(wait.Log(), "no hwrules controller is running") })
	r.check(r.controller.Start())
	r.eventually(r.says("a", "driver", state.Draining, blocker), r.loaded("v2", "b"), r.tainted("a"))

	plain := r.cli(0, "status")
	r.check(shows(plain, "a Waiting\nb Ready\n", "a driver Waiting Draining v1 → v2 ", "Z "+blocker, "(default) 1 1/1 a"))
	type ruleStatus struct{ Name, Phase, Reason string }
	type nodeStatus struct {
		Name, Step string
		Rules      []ruleStatus
	}
	type status struct {
		Result string
		Nodes  []nodeStatus
	}
	var got status
	r.cliJSON(&got, "status")
	r.check(same("the status", got, status{"Progressing", []nodeStatus{
		{"a", "Drain", []ruleStatus{{"driver", "Waiting", "Draining"}}},
		{"b", "", []ruleStatus{{"driver", "Ready", ""}}},
	}}))
	r.check(shows(r.cli(1, "status", "--wait", "--timeout", "1s"), "has not finished within 1s"))
	r.eventually(func() error { return shows(watch.Log(), blocker) }, func() error { return shows(wait.Log(), blocker) })

	lift()
	r.check(shows(r.exits(wait, 0), "2 ready\n", "a Ready\nb Ready\n"))
	r.check(r.loaded("v2", "a", "b")())
	r.check(watch.Signal(os.Interrupt))
	if strings.Contains(plain+r.exits(watch, 0), "\x1b") {
		t.Error("output that is not for a terminal has escapes")
	}
}

func TestStatusWaitFailsWithTheRollout(t *testing.T) {
	r := newRig(t)
	r.addNode("a", nil)
	r.withDriver()
	r.refuseImage("v2", "a")
	r.put("rules", driverRule("v2"))
	r.check(shows(r.cli(1, "status", "--wait"), "a driver Failed ApplyFailed → v2 ", "the kernel refuses the modules of v2"))

	r.put("rules", driverRule("v1"))
	r.cli(0, "status", "--wait")
	r.check(r.loaded("v1", "a")())

	r.put("broken", document("Rule", "broken", "wen: 1"))
	r.check(shows(r.cli(1, "status", "--wait"), "configmap/broken/rules.yaml:5:8: "))
}

func TestStatusSucceedsOnlyOnEvidence(t *testing.T) {
	r := install(t, borrowPlane(t))
	r.addNode("a", labels{label.Scanned: "true"})
	r.put("rules", workloadRule("app", "v1", everywhere))

	r.step("just after an install it waits for the controller", func() {
		wait := r.startCLI("status", "--wait")
		r.eventually(func() error { return shows(wait.Log(), "no hwrules controller has run") })
		r.stays(func() error { return same("whether it waits", wait.Running(), true) })
		r.controller, _ = r.StartController(r.account.Kubeconfig, r.namespace)
		r.exits(wait, 0)
	})
	t.Cleanup(r.controller.Kill)

	r.step("a duplicate is out of force", func() {
		r.put("twin", workloadRule("app", "v2", everywhere))
		r.check(shows(r.cli(1, "status"), "a Ready", "differs from the one at", "some rule files are not in force"))
		r.put("twin")
		r.cli(0, "status")
	})

	r.step("a node is not scanned, and the cluster lacks NFD", func() {
		r.put("twin", workloadRule("radio", "v1", `when: "hasDevice('conbee')"`))
		r.addNode("control", nil, corev1.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule})
		r.addNode("skipped", labels{label.Skip: "true"})
		r.cli(0, "status", "--wait")
		r.addNode("b", nil)
		r.check(shows(r.cli(1, "status"), "b - Note - - - NFD has not published", "NFD"))
		r.check(shows(r.cli(0, "explain", "b", "radio", "--cluster"), "may apply once NFD has published"))
		r.check(shows(r.cli(1, "status", "--wait", "--timeout=5s"), "NFD"))
		r.label("b", label.Scanned, "true")
		r.cli(0, "status", "--wait")
	})

	r.step("the controller has died", func() {
		r.controller.Kill()
		r.eventually(r.statusShows("no hwrules controller is running"))
		r.check(shows(r.cli(1, "status", "-o", "json"), `"result": "Unknown"`))
	})
}

func TestEveryReasonReachesTheUser(t *testing.T) {
	r := newRig(t)
	reasons := append(slices.Clone(state.Reasons[1:]), state.ReasonInfo{Reason: "OfALaterRelease", Phase: state.Waiting})
	nodes := r.addNodes("n", len(reasons), nil)
	r.put("rules", workloadRule("app", "v1", everywhere))
	r.eventually(r.runs("app", nodes...))
	// A running controller would put these states right.
	r.controller.Stop()
	for i, info := range reasons {
		stored, err := r.progress(nodes[i])
		r.check(err)
		app := stored.Rules["app"]
		app.Status = state.Status{Phase: info.Phase, Reason: info.Reason, Message: "the planner's words"}
		stored.Rules["app"] = app
		r.annotate(nodes[i], label.StateAnnotation, stored.String())
	}

	status := r.cli(1, "status", "--all")
	manual, err := os.ReadFile(lab.Root("docs/reasons.md"))
	r.check(err)
	for i, info := range reasons {
		says := regexp.MustCompile(fmt.Sprintf(`(%s +app +|now: )%s +%s .*the planner's words`, nodes[i], info.Phase, info.Reason))
		for command, output := range map[string]string{"status": status, "explain": r.cli(0, "explain", nodes[i], "--cluster")} {
			if !says.MatchString(output) {
				t.Errorf("%s lacks %s:\n%s", command, info.Reason, output)
			}
		}
		if info.Meaning != "" && !strings.Contains(string(manual), "`"+string(info.Reason)+"`") {
			t.Errorf("reasons.md lacks %s", info.Reason)
		}
	}
}
