package node_test

import (
	"fmt"
	"time"

	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

const dongleFile = `
apiVersion: hwrules.io/v1alpha1
kind: Device
metadata: {name: dongle}
spec:
  match: [{usb: {vendor: 1209, product: 0009}}]
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: dongle}
spec:
  when: hasDevice('dongle')
  expose: {device: dongle, resource: %s}
`

// The kubelet counts each resource by itself, so it would hand the dongle out once under each name.
func renamedResourceStory(n node) {
	const oldName, newName = "lab.test/old-dongle", "lab.test/new-dongle"
	n.addRule("dongle", fmt.Sprintf(dongleFile, oldName))
	dongle, _ := n.plug(in(renamedSocket, guest.USB{Vendor: "1209", Product: "0009", NoTTY: true}))
	n.deploy("earlier", oldName)
	earlier, plugin := n.awaitApp("earlier", runs), n.awaitPod("dongle")

	n.deploy("later", newName)
	n.writeRule("dongle", fmt.Sprintf(dongleFile, newName))
	n.awaitPod("dongle", plugin)
	n.await(func() error {
		if _, ok := n.object().Status.Capacity[newName]; !ok {
			return fmt.Errorf("the kubelet has not heard of %s", newName)
		}
		return nil
	})
	lab.Consistently(n.t, 20*time.Second, func() error {
		for _, pod := range n.pods(restrictedNamespace, "app=later") {
			if pod.Spec.NodeName != "" {
				return fmt.Errorf("%s was scheduled while %s holds the dongle", pod.Name, earlier.Name)
			}
		}
		return nil
	})
	n.awaitOpened(earlier, dongle.Port+"=1209:0009")

	n.undeploy("earlier")
	later := n.awaitApp("later", runs)
	n.awaitOpened(later, dongle.Port+"=1209:0009")
	n.awaitListed(held(dongle, newName, later))
}
