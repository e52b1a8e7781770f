package node_test

import (
	"testing"

	"github.com/hwrules/hwrules/pkg/label"
)

func TestRemoveUnloadsAModuleWheneverItComesBack(t *testing.T) {
	n := sideBySide(t)
	n.exec("modprobe", "brd", "rd_nr=1")
	n.change(func() {
		history := n.record()
		n.turnOn("remove")
		n.awaitReady("remove")
		n.expectOrder(history(), draining, has(label.ReadyPrefix+"remove"))
	})
	n.expectLoaded("brd", false)

	old := n.awaitPod("remove")
	n.exec("modprobe", "brd", "rd_nr=1")
	n.awaitPod("remove", old)
	n.expectLoaded("brd", false)
}

func TestASharedModuleIsUnloadedByItsLastHolder(t *testing.T) {
	n := sideBySide(t)
	n.turnOn("share-a", "share-b")
	n.awaitReady("share-a", "share-b")
	n.expectLoaded("dummy", true)
	load := n.load("dummy")

	n.change(func() { n.turnOff("share-a") })
	n.expect("the module's load", n.load("dummy"), load)
	n.change(func() { n.turnOff("share-b") })
	n.expectLoaded("dummy", false)
}
