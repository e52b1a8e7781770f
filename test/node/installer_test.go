package node_test

import (
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

func TestTheInstallerRunsOnceForEachAllowedURL(t *testing.T) {
	const (
		annotation = "lab.test/driver"
		standard   = "https://drivers.example.com/default.run"
		own        = "https://drivers.example.com/own.run"
	)
	n := sideBySide(t)
	expectRuns := func(when string, urls ...string) {
		t.Helper()
		n.expect("installs "+when, strings.Fields(n.exec("cat", "/run/installs")), urls)
	}
	n.change(func() {
		n.turnOn("installer")
		n.awaitReady("installer")
	})
	expectRuns("without the annotation", standard)

	// The pattern must match the whole value, of which this one has only the start.
	n.set("annotations", annotation, own+".elsewhere.example.net/x.run")
	n.awaitWarning("installer", state.Held, "Unresolved", "variable URL", "does not match its pattern")
	n.restartPod("installer")
	expectRuns("after a restart, with a value that misses the pattern", standard)

	n.change(func() {
		old := n.awaitPod("installer")
		n.set("annotations", annotation, own)
		n.awaitPod("installer", old)
	})
	expectRuns("with the node's own URL", standard, own)
}
