package dra_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/node/dra"
	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// soon is what "within seconds" may take on an overloaded machine.
const soon = 20 * time.Second

func TestSlicesCatchUpAfterAnOutage(t *testing.T) {
	n := newNode(t, "outage", rule.Expose{}, stick("1-1", "KEPT", 0))
	n.start()
	n.awaitDevices(1)
	n.APIServer.Kill()
	// Each change is a failed write, which lengthens a back-off. The last leaves no later one to bring a write forward.
	flaky := stick("1-3", "FLAKY", 2)
	for range 10 {
		n.check(n.tree.Plug(flaky))
		time.Sleep(3 * n.options.Rescan)
		n.check(n.tree.Unplug(flaky))
		time.Sleep(3 * n.options.Rescan)
	}
	n.check(n.tree.Plug(stick("1-2", "NEW", 1)))
	// The retry that the first changes have set must fall within the outage too.
	time.Sleep(40 * time.Second)
	n.check(n.APIServer.Start())
	began := time.Now()
	lab.Eventually(t, soon, func() error {
		if devices := n.slices()[0].Spec.Devices; len(devices) != 2 || attributesOf(devices[1])["serial"] != "NEW" {
			return fmt.Errorf("the slice has %v", devices)
		}
		return nil
	})
	t.Log("caught up after", time.Since(began))
}

func TestADriverWhoseWritesStayRefusedEnds(t *testing.T) {
	n := newNode(t, "refused", rule.Expose{}, stick("1-1", "AB", 0))
	n.check(n.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-slices}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [resourceslices]}]}
  validations: [{expression: "object.spec.driver != 'refused.hwrules.io' || object.metadata.name.startsWith('hwrules-dry-run')"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-slices}
spec: {policyName: no-slices, validationActions: [Deny]}`))
	// The policy takes a moment to come into force.
	lab.Eventually(t, patience, func() error {
		_, err := n.Client.ResourceV1().ResourceSlices().Create(t.Context(), &resourcev1.ResourceSlice{
			ObjectMeta: metav1.ObjectMeta{Name: "trial"},
			Spec: resourcev1.ResourceSliceSpec{
				Driver: "refused.hwrules.io", NodeName: &n.name, Pool: resourcev1.ResourcePool{Name: n.name, ResourceSliceCount: 1},
			},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return refusedByPolicy(err)
	})
	n.options.PodUID = "refused0"
	driver, err := dra.New(n.spec, n.options)
	n.check(err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- driver.Run(ctx) }()
	n.register(nil)
	n.check(refusedByPolicy(<-ended))
}

func refusedByPolicy(err error) error {
	if !strings.Contains(fmt.Sprint(err), "no-slices") {
		return fmt.Errorf("the error is %w, want the policy's refusal", err)
	}
	return nil
}

func TestSpecsThatAreRemovedAreWrittenAgain(t *testing.T) {
	n := newNode(t, "sticks", rule.Expose{}, stick("1-1", "AB", 0))
	k, _ := n.start()
	first, second := n.allocate(upper+"-0"), n.allocate(upper+"-0")
	names, _ := k.prepare(first)

	// A container that restarts needs its claim's spec too, and the kubelet does not prepare again.
	n.check(os.RemoveAll(n.options.CDIDir))
	lab.Eventually(t, soon, func() error {
		_, err := n.resolve(names)
		return err
	})

	n.check(os.RemoveAll(n.options.CDIDir))
	k.unprepare(first)
	names, _ = k.prepare(second)
	n.expect("nodes just after a prepare", n.mustResolve(names).Numbers, map[string]string{"/dev/ttyACM0": "c 166:0"})
	left, err := filepath.Glob(filepath.Join(n.options.CDIDir, "*"+first.Uid+"*"))
	n.check(err)
	n.expect("specs of a claim that has gone", left, []string(nil))
}

func TestTheDriverKnowsWhetherItsSpecHasBeenRead(t *testing.T) {
	n := newNode(t, "sticks", rule.Expose{}, stick("1-1", "AB", 0))
	unreadSinceAfter := func(earliest time.Time) {
		t.Helper()
		lab.Eventually(t, soon, func() error {
			if since := n.running.SpecUnreadSince(); !since.After(earliest) {
				return fmt.Errorf("the spec is unread since %s, want a time after %s", since, earliest)
			}
			return nil
		})
	}
	began := time.Now()
	k, _ := n.start()
	unreadSinceAfter(began)
	written := n.running.SpecUnreadSince()

	// Neither the kubelet's calls nor another rule's driver pass for a runtime.
	claim := n.allocate(upper + "-0")
	k.prepare(claim)
	k.unprepare(claim)
	names, _ := k.prepare(claim)
	other := newNode(t, "others", rule.Expose{}, stick("1-1", "AB", 0))
	other.options.CDIDir = n.options.CDIDir
	otherKubelet, _ := other.start()
	otherKubelet.prepare(other.allocate(upper + "-0"))
	n.expect("since when it is unread", n.running.SpecUnreadSince(), written)

	n.check(n.tree.Plug(stick("1-2", "CD", 1)))
	unreadSinceAfter(written)

	// Who reads a spec that the rule's other pod has written cannot be known.
	spec := filepath.Join(other.options.CDIDir, "hwrules.io_others.json")
	n.expect("whether the other rule's is unread", other.running.SpecUnreadSince().IsZero(), false)
	n.check(errors.Join(os.WriteFile(spec+".new", nil, 0o600), os.Rename(spec+".new", spec)))
	n.expect("since when a replaced spec is unread", other.running.SpecUnreadSince(), time.Time{})
	n.check(os.Remove(spec))

	n.mustResolve(names)
	n.expect("since when it is unread after a runtime has read it", n.running.SpecUnreadSince(), time.Time{})
	n.check(n.tree.Plug(stick("1-3", "EF", 2)))
	k.prepare(claim)
	n.expect("since when the next one is unread", n.running.SpecUnreadSince(), time.Time{})
}
