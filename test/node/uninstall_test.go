package node_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

func TestUninstallUndoesAndLeavesNothing(t *testing.T) {
	n := last(t)
	n.exec("modprobe", "e1000e")
	// Another test may have left it loaded.
	n.exec("modprobe", "-r", "nbd")
	n.set("labels", label.ModeOverridePrefix+"card", "vm-passthrough")
	n.turnOn("card-vfio", "lasting")
	n.awaitReady("card-vfio", "lasting")
	n.expect("driver before", n.driver(guest.NIC1), "vfio-pci")
	n.expectLoaded("nbd", true)

	_, err := n.hwrules("uninstall", "--undo", "--timeout", patience.String())
	lab.Check(t, err)

	n.expect("driver after", n.driver(guest.NIC1), "e1000e")
	n.expectLoaded("nbd", false)
	object := n.object()
	keys := slices.Concat(slices.Collect(maps.Keys(object.Labels)), slices.Collect(maps.Keys(object.Annotations)))
	n.expect("the controller's keys on the node", slices.DeleteFunc(keys, func(key string) bool { return !label.WrittenByController(key) }), []string{})
	n.expect("whether the node is tainted", draining(object), false)
	daemonSets, err := n.Client.AppsV1().DaemonSets(install.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: render.RuleLabel})
	lab.Check(t, err)
	n.expect("generated DaemonSets", len(daemonSets.Items), 0)
	n.await(func() error {
		if pods := n.pods(install.Namespace, "app!=nfd-worker"); len(pods) > 0 {
			return fmt.Errorf("pod %s is left", pods[0].Name)
		}
		return nil
	})
}
