package apply

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/change"
)

// Drivers such as i40e, igb and ixgbe reset a port to make its virtual functions, and the port may be the node's uplink.
// So the first time takes a slot. After a boot it must not, or the node would lack its functions until the next window.

func (a *sriovAction) planFirstSplit(p *change.Plan, card sysfs.Device) {
	if card.NumVFs > 0 || slices.Contains(a.Persistent.Split[a.Spec.Rule], card.Address) {
		return
	}
	if port := a.host.portThatIsUp(card.Address); port != "" {
		p.Displaces("making virtual functions on %s may reset its port %s, which is up", card.Address, port)
		// Any grant is for the cards that the host had then.
		p.ExceedsGrant = true
	}
}

// recordSplit notes that the rule's cards need no further slot.
func (a *sriovAction) recordSplit() error {
	var cards []string
	for _, card := range a.selected {
		cards = append(cards, card.Address)
	}
	if slices.Equal(cards, a.Persistent.Split[a.Spec.Rule]) {
		return nil
	}
	if a.Persistent.Split[a.Spec.Rule] = cards; cards == nil {
		delete(a.Persistent.Split, a.Spec.Rule)
	}
	return a.host.Records.SavePersistent(a.Persistent)
}

// portThatIsUp names a network interface of a card that may be carrying traffic, or returns "". Doubt counts as up.
func (h Host) portThatIsUp(address string) string {
	dir := filepath.Join(h.Sys, "bus/pci/devices", address, "net")
	ports, _ := os.ReadDir(dir) // Only a network card has it.
	for _, port := range ports {
		state, _ := os.ReadFile(filepath.Join(dir, port.Name(), "operstate"))
		if !slices.Contains([]string{"down", "lowerlayerdown", "notpresent"}, strings.TrimSpace(string(state))) {
			return port.Name()
		}
	}
	return ""
}
