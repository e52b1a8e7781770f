package expose

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Holding is one unit that the kubelet has given to a container.
type Holding struct {
	protocol.Holder
	// Resource is, for a claim, the name of its DRA driver.
	Resource string
	Unit     string
}

// Holdings is what the kubelet has said of all pods.
type Holdings struct {
	All []Holding
	// Err says why the kubelet could not be asked. All is then its last answer, if any.
	Err error
	// Current means that it was asked after the scan, so that a device without a holder has none.
	Current bool
}

// UnitName names one share of a device. A device plugin names the device by its id, and DRA by its DRAName.
func UnitName(device string, share int) string { return fmt.Sprint(device, "-", share) }

// SplitUnitName is the inverse of UnitName.
func SplitUnitName(unit string) (device string, share int) {
	cut := strings.LastIndexByte(unit, '-')
	share, _ = strconv.Atoi(unit[cut+1:])
	return unit[:max(0, cut)], share
}

var notInDRAName = regexp.MustCompile(`[^a-z0-9]+`)

// DRAName turns a device's id into a DNS label. The hash keeps apart the ids that differ only in case or punctuation.
// Claims store these names, and the kubelet stores those of the CDI devices, so they must never change.
func DRAName(id string) string {
	return fmt.Sprintf("%.44s-%.4x", notInDRAName.ReplaceAllString(strings.ToLower(id), "-"), sha256.Sum256([]byte(id)))
}

// of returns the holdings of one device, through a resource's device plugin or through a rule's DRA driver. The rule may be "".
func (h Holdings) of(resource, rule, id string) []Holding {
	var held []Holding
	for _, holding := range h.All {
		device, _ := SplitUnitName(holding.Unit)
		viaPlugin := holding.Resource == resource && device == id
		if viaPlugin || (holding.Resource == protocol.DRADriver(rule) && device == DRAName(id)) {
			held = append(held, holding)
		}
	}
	return held
}

// HasResource reports whether any container holds a unit of a device plugin's resource.
func (h Holdings) HasResource(resource string) bool {
	return slices.ContainsFunc(h.All, func(holding Holding) bool { return holding.Resource == resource })
}

// countUnits counts a unit once, although several containers may share a claim on it.
func countUnits(holdings []Holding) int {
	units := map[[2]string]bool{}
	for _, holding := range holdings {
		units[[2]string{holding.Resource, holding.Unit}] = true
	}
	return len(units)
}

func (h Holding) pod() string { return "pod " + h.Namespace + "/" + h.Pod }
