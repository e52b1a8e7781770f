package nodecache_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/nodecache/cachetest"
	"github.com/hwrules/hwrules/internal/rollout"
)

func TestAGrantCountsBeforeTheWatchShowsIt(t *testing.T) {
	nodes := cachetest.New(t, "a", "b")
	granted := nodes.WantSlot("a", true).Next
	nodes.WantSlot("b", false)

	nodes.Confirm(cachetest.NextVersion(granted))
	nodes.Observe(nodecache.Trim(cachetest.OutdatedNode("a")))
	nodes.WantSlot("b", false)
}

func TestANodeDoesNotCompeteWithItsOwnPendingWrite(t *testing.T) {
	nodes := cachetest.New(t, "a")
	nodes.WantSlot("a", true)
	if retry := nodes.WantSlot("a", true); !retry.EarlierWritePending || retry.Next == nil {
		t.Errorf("the second try is %+v; want the write again, in doubt", retry)
	}
}

func TestASlotIsNotFreeUntilItsReleaseIsStored(t *testing.T) {
	nodes := cachetest.New(t, "a", "b")
	skipped := cachetest.NextVersion(nodes.WantSlot("a", true).Next)
	skipped.Labels["hwrules.io/skip"] = "true"
	nodes.Observe(nodecache.Trim(skipped))

	released := nodes.WantSlot("a", false).Next
	nodes.WantSlot("b", false)
	nodes.Confirm(cachetest.NextVersion(released))
	nodes.WantSlot("b", true)
}

func TestAWriteThatCanNoLongerLandWakesOneWaiter(t *testing.T) {
	for name, settle := range map[string]func(*cachetest.Cache){
		"the write was refused": func(nodes *cachetest.Cache) { nodes.DropPendingWrites("a") },
		"the node was deleted":  func(nodes *cachetest.Cache) { nodes.Forget("a") },
		"someone else wrote first": func(nodes *cachetest.Cache) {
			held := cachetest.NextVersion(cachetest.OutdatedNode("a"))
			held.Labels["hwrules.io/hold"] = "true"
			nodes.Observe(nodecache.Trim(held))
			nodes.WantSlot("a", false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := cachetest.New(t, "a")
			nodes.WantSlot("a", true)
			for i := range 10 {
				nodes.Observe(nodecache.Trim(cachetest.OutdatedNode(fmt.Sprint("waiter-", i))))
				nodes.WantSlot(fmt.Sprint("waiter-", i), false)
			}
			nodes.Enqueued = nil
			settle(nodes)
			woken := slices.DeleteFunc(nodes.Enqueued, func(name string) bool { return name == "a" })
			if len(woken) != 1 {
				t.Fatalf("woke %v for one slot", woken)
			}
			nodes.WantSlot(woken[0], true)
		})
	}
}

func TestAResponseDoesNotBringADeletedNodeBack(t *testing.T) {
	nodes := cachetest.New(t, "a", "b")
	granted := nodes.WantSlot("a", true).Next
	nodes.Forget("a")
	nodes.Confirm(cachetest.NextVersion(granted))
	nodes.WantSlot("b", true)
}

func TestTheNodeThatHasWaitedLongestIsWokenFirst(t *testing.T) {
	nodes := cachetest.New(t, "a", "b", "c", "d")
	nodes.WantSlot("a", true)
	for _, name := range []string{"c", "b", "d", "c"} {
		nodes.WantSlot(name, false)
	}
	nodes.Forget("a")
	if !slices.Equal(nodes.Enqueued, []string{"c"}) {
		t.Errorf("woke %v, want c", nodes.Enqueued)
	}
}

func TestARejectionHoldsANodeUntilItExpires(t *testing.T) {
	nodes := cachetest.New(t, "a")
	name := nodes.WantSlot("a", true).DaemonSets[0]
	if !nodes.RejectDaemonSet(name, "no") {
		t.Error("the first rejection is not reported as new")
	}

	nodes.Now = nodes.Now.Add(rollout.RejectionLifetime - time.Second)
	if nodes.RejectDaemonSet(name, "no") {
		t.Error("a repeated rejection is reported as new")
	}
	nodes.WantSlot("a", false)

	nodes.Now = nodes.Now.Add(time.Second)
	nodes.WantSlot("a", true)
}

func TestASlotIsKeptForANodeWhileItsPodsAreListed(t *testing.T) {
	c := cachetest.New(t, "a", "b")
	node, _ := c.Node("a")
	if plan, err := c.Decide(rollout.Input{Node: node, Now: c.Now}); err != nil || !plan.NeedsPods || plan.Next != nil {
		t.Fatalf("without its pods, the plan is %+v, %v", plan, err)
	}
	c.WantSlot("b", false)
	if len(c.Enqueued) > 0 {
		t.Errorf("%q were woken meanwhile", c.Enqueued)
	}
	// The list has failed.
	c.Unreserve("a")
	if len(c.Enqueued) != 1 {
		t.Errorf("%q were woken; want b", c.Enqueued)
	}
	c.WantSlot("b", true)
}
