package cluster_test

import (
	"testing"
	"time"
)

func TestANewImageReplacesPodsOnlyOnceTheirDaemonSetHasIt(t *testing.T) {
	r := newRig(t)
	r.addNode("a", nil)
	r.withDriver()
	kept := r.keepsPods()
	mayUpdate := func(verbs, answer string) {
		_, err := r.Kubectl("patch", "role", "hwrules-controller", "-n", r.namespace, "--type=json",
			"-p", `[{"op": "replace", "path": "/rules/0/verbs", "value": ["get", "list", "watch", `+verbs+`]}]`)
		r.check(err)
		r.eventually(func() error {
			// A "no" is also an exit code.
			out, _ := r.Kubectl("auth", "can-i", "update", "daemonsets", "-n", r.namespace, "--as", r.account.User)
			return same("whether the controller may update DaemonSets", out, answer+"\n")
		})
	}

	mayUpdate(`"create"`, "no")
	// The planner replaces no pod that is younger than this.
	time.Sleep(5 * time.Second)
	since := time.Now()
	r.controller.Args = append(r.controller.Args, "--image", "hwrules:next")
	r.check(r.controller.Restart())
	r.eventually(r.told("ConfigMap", "rules", "Rejected", "forbidden"))
	r.stays(kept, r.runs("driver", "a"))
	r.check(same("writes", r.writesSince(since, "daemonsets", "events", "nodes"), nil))

	mayUpdate(`"update"`, "yes")
	r.check(r.controller.Restart())
	r.eventually(r.runsImage("driver", "a", "hwrules:next"), r.runs("driver", "a"), r.suffered(nil, "a"), r.hasApp("user", "a"))
}
