package apply

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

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

// A port is disabled until "ip link set up", whether or not it has a link. hwrules leaves enabling it to the host's network configuration.

// needsEnabledPort reports whether a driver refuses to make or remove virtual functions while its port is disabled.
func needsEnabledPort(driver string) bool { return driver == "bnxt_en" || driver == "bnx2x" }

func adviceOnPort(driver, port string) string {
	return fmt.Sprintf("%s makes and removes virtual functions only while the port is up. Run \"ip link set %s up\" on the node, "+
		"and have its network configuration do so at each boot; the port needs no address or cable", driver, port)
}

// checkPorts fails if a card's driver is going to refuse the change for its disabled port.
func (a *sriovAction) checkPorts() error {
	for _, card := range a.functions {
		if port := a.host.portInTheWay(card); port != "" && a.mayChangeVFsOf(card) {
			return fmt.Errorf("the port %s of %s is down; %s", port, card.Address, adviceOnPort(card.Driver, port))
		}
	}
	return nil
}

func (a *sriovAction) mayChangeVFsOf(card sysfs.Device) bool {
	switch {
	case !hasAddress(a.selected, card.Address):
		// Only the check refuses a removal, since an undo must first see to it that no reboot brings the functions back.
		takenWhole := a.Spec.VFIO != nil && hasAddress(a.Matched[a.Spec.VFIO.Device], card.Address)
		givenUp := takenWhole || a.EarlierHolding().NumVFs[card.Address] > 0
		return a.BeforeDrain && card.NumVFs > 0 && givenUp && vfsWillGo(a.Observation, card.Address)
	case card.NumVFs == 0:
		// An installer may be what enables the port.
		return !a.Spec.Installer
	default:
		// The check cannot tell whether the driver will be reloaded, which takes the functions away.
		return card.NumVFs != a.Spec.SRIOV.NumVFs || a.BeforeDrain
	}
}

// portChecks makes 30 s at the usual interval.
const portChecks = 15

// awaitPorts gives the host time to enable the ports of a driver that has just been loaded.
func (a *sriovAction) awaitPorts() {
	waits := func(card sysfs.Device) bool { return card.NumVFs == 0 && a.host.portInTheWay(card) != "" }
	for i := 0; i < portChecks && slices.ContainsFunc(a.selected, waits); i++ {
		time.Sleep(a.host.Interval)
	}
}

// portInTheWay names a card's disabled port if its driver needs that enabled, or returns "".
func (h Host) portInTheWay(card sysfs.Device) string {
	if !needsEnabledPort(card.Driver) {
		return ""
	}
	return h.disabledPort(card.Address)
}

// disabledPort names a card's first network interface if all of them are disabled, or returns "". Doubt counts as enabled.
// It does not go by operstate, which is also "down" for an enabled port without a link.
func (h Host) disabledPort(address string) string {
	dir := filepath.Join(h.Sys, "bus/pci/devices", address, "net")
	ports, _ := os.ReadDir(dir)
	for _, port := range ports {
		text, _ := os.ReadFile(filepath.Join(dir, port.Name(), "flags"))
		if flags, err := strconv.ParseUint(strings.TrimSpace(string(text)), 0, 32); err != nil || flags&syscall.IFF_UP != 0 {
			return ""
		}
	}
	if len(ports) == 0 {
		return ""
	}
	return ports[0].Name()
}
