package controller

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// driverPlanner has one rule, and no pool: all nodes share one slot.
func driverPlanner(t *testing.T) *rollout.Planner {
	set, diags := ruleset.Load([]yamldoc.File{{Name: "rules.yaml", Data: []byte(`
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: driver}
spec: {nodeSelector: {}, driver: {modules: [{name: accel}]}}`)}})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return rollout.New(set, render.Options{Namespace: "hwrules", Image: "hwrules"})
}

// outdatedNode has another driver loaded, so it wants the slot.
func outdatedNode(name string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: "1"}}
	node.Status.NodeInfo.BootID = "boot"
	return rollout.WithState(node, state.Node{Rules: map[string]state.Rule{
		"driver": {Status: state.Status{Phase: state.Ready}, Revision: "old", HostState: "old", AppliedIn: "boot"},
	}})
}

// later returns the node's next version.
func later(node *corev1.Node) *corev1.Node {
	next := node.DeepCopy()
	version, _ := strconv.Atoi(node.ResourceVersion)
	next.ResourceVersion = strconv.Itoa(version + 1)
	return next
}

type testFleet struct {
	*fleet
	t         *testing.T
	replanned []string
}

func outdatedFleet(t *testing.T, names ...string) *testFleet {
	f := &testFleet{t: t}
	f.fleet = newFleet(func(name string) { f.replanned = append(f.replanned, name) }, func(string) {})
	f.use(driverPlanner(t))
	for _, name := range names {
		f.observe(pack(outdatedNode(name)))
	}
	f.replanned = nil
	return f
}

// wantSlot plans a node, and checks whether it gets the slot.
func (f *testFleet) wantSlot(name string, want bool) *step {
	f.t.Helper()
	node, _ := f.node(name)
	s, err := f.decide(rollout.Input{Node: node, Now: time.Now()})
	if err != nil {
		f.t.Fatal(err)
	}
	if got := s.State.Disruption != nil; got != want {
		f.t.Fatalf("%s has the slot: %t, want %t; its state is %s", name, got, want, s.State)
	}
	return s
}

func TestAGrantCountsBeforeTheWatchShowsIt(t *testing.T) {
	f := outdatedFleet(t, "a", "b")
	granted := f.wantSlot("a", true).next
	f.wantSlot("b", false)

	f.confirm(later(granted))
	f.observe(pack(outdatedNode("a")))
	f.wantSlot("b", false)
}

func TestANodeDoesNotCompeteWithItsOwnClaim(t *testing.T) {
	f := outdatedFleet(t, "a")
	f.wantSlot("a", true)
	if retry := f.wantSlot("a", true); !retry.inDoubt || retry.next == nil {
		t.Errorf("the second try is %+v; want the write again, in doubt", retry)
	}
}

func TestASlotIsNotFreeUntilItsReleaseIsStored(t *testing.T) {
	f := outdatedFleet(t, "a", "b")
	skipped := later(f.wantSlot("a", true).next)
	skipped.Labels["hwrules.io/skip"] = "true"
	f.observe(pack(skipped))

	released := f.wantSlot("a", false).next
	f.wantSlot("b", false)
	f.confirm(later(released))
	f.wantSlot("b", true)
}

func TestAClaimThatCanNoLongerLandWakesOneWaiter(t *testing.T) {
	for name, settle := range map[string]func(*testFleet){
		"the write was refused": func(f *testFleet) { f.dropClaim("a") },
		"the node was deleted":  func(f *testFleet) { f.forget("a") },
		"someone else wrote first": func(f *testFleet) {
			held := later(outdatedNode("a"))
			held.Labels["hwrules.io/hold"] = "true"
			f.observe(pack(held))
			f.wantSlot("a", false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := outdatedFleet(t, "a")
			f.wantSlot("a", true)
			for i := range 10 {
				f.observe(pack(outdatedNode(fmt.Sprint("waiter-", i))))
				f.wantSlot(fmt.Sprint("waiter-", i), false)
			}
			f.replanned = nil
			settle(f)
			woken := slices.DeleteFunc(f.replanned, func(name string) bool { return name == "a" })
			if len(woken) != 1 {
				t.Fatalf("woke %v for one slot", woken)
			}
			f.wantSlot(woken[0], true)
		})
	}
}

func TestAResponseDoesNotBringADeletedNodeBack(t *testing.T) {
	f := outdatedFleet(t, "a", "b")
	granted := f.wantSlot("a", true).next
	f.forget("a")
	f.confirm(later(granted))
	f.wantSlot("b", true)
}
