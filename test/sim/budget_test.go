package sim

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// withBlockedDrains returns a pool whose nodes keep any slot that they take.
func withBlockedDrains(t *testing.T, nodes int, budget string) scenario {
	s := begin(t, alike(nodes, "a")...)
	s.documents.budget = budget
	s.put(imageRule("v1", "maxStarting: 100%"))
	for _, n := range s.nodes {
		n.protected = true
	}
	return s
}

func TestNodesThatAreOutOfServiceCountDownToOneSlot(t *testing.T) {
	for _, c := range []struct {
		budget         string
		down, cordoned []int
		want           []string
	}{
		{"3", nil, nil, []string{"n0", "n1", "n2"}},
		{"3", []int{0}, nil, []string{"n1", "n2"}},
		{"3", []int{0, 1, 2, 3}, nil, []string{"n4"}},
		{"3", []int{0}, []int{5}, []string{"n1", "n5"}},
		{"2", nil, []int{0, 1, 2}, []string{"n0", "n1"}},
		{"0", []int{0}, []int{1}, nil},
	} {
		s := withBlockedDrains(t, 6, c.budget)
		for _, i := range c.down {
			s.report(s.nodes[i], false)
		}
		for _, i := range c.cordoned {
			s.cordon(s.nodes[i], true)
		}
		s.settle()
		s.put(imageRule("v2", "maxStarting: 100%"))
		s.expect(fmt.Sprintf("tainted with %+v", c), s.tainted(), c.want)
	}
}

func TestANodeThatComesBackMakesRoom(t *testing.T) {
	s := withBlockedDrains(t, 4, "3")
	down, cordoned := s.nodes[2], s.nodes[3]
	s.report(down, false)
	s.cordon(cordoned, true)
	s.setLabel(down, label.Hold, "true")
	s.setLabel(cordoned, label.Hold, "true")
	s.settle()
	s.put(imageRule("v2", "maxStarting: 100%"))
	s.expectStatus(s.nodes[1], "imaged", state.Waiting, state.NoSlot, "NotReady and cordoned nodes count")
	pool := s.controller.cache.Census().Pools[1]
	s.expect("slots, used and out", []int{pool.Slots, pool.Used, pool.Out}, []int{1, 1, 2})

	s.report(down, true)
	s.settle()
	s.expect("tainted", s.tainted(), []string{"n0", "n1"})
}

func TestACordonedNodeGetsTheNextSlot(t *testing.T) {
	s := withBlockedDrains(t, 4, "1")
	s.put(imageRule("v2", "maxStarting: 100%"))
	s.cordon(s.nodes[3], true)
	s.settle()
	for _, n := range s.nodes {
		n.protected = false
	}
	s.deeds()
	s.after(probePause)
	evictions := slices.DeleteFunc(s.deeds(), func(deed string) bool { return deed[4:9] != "evict" })
	s.expect("the first evictions", evictions[:2], []string{"n0: evict infer-n0", "n3: evict infer-n3"})
	s.checkSettled()
}

func TestACordonedNodeThatLeavesTheLineHoldsUpNoOther(t *testing.T) {
	s := withBlockedDrains(t, 3, "1")
	s.put(imageRule("v2", "maxStarting: 100%"))
	s.cordon(s.nodes[2], true)
	s.settle()
	s.setLabel(s.nodes[0], label.Skip, "true")
	s.report(s.nodes[2], false)
	s.settle()
	s.expect("tainted", s.tainted(), []string{"n1"})
}

// checkProtection does most of this test's work.
func TestAFailedNodeIsKeptFromAutoscalersUntilItsSlotIsFreed(t *testing.T) {
	s := begin(t, []string{"a", npu})
	n := s.nodes[0]
	s.protectFromKarpenter(n)
	s.documents.driverVersion = badVersion
	s.settle()
	s.expect("hwrules' own", n.object.Annotations[label.ProtectedAnnotation], autoscalerKey)

	s.putState(n, "")
	s.documents.driverVersion = 1
	s.settle()
	s.expect("the annotations left", []string{n.object.Annotations[karpenterKey], n.object.Annotations[autoscalerKey]}, []string{"true", ""})
}
