package protocol

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
)

// Fault is a check that a device fails.
type Fault struct {
	// Device is the name of the Device that has the check, or "" for one that is built in.
	Device string `json:"device,omitempty"`
	Check  string `json:"check"`
	// Digest tells the editions of a Device's check apart.
	Digest string `json:"digest,omitempty"`
	// Cause is what the check first found. It stays the same, since each change is a write to the API server.
	Cause Text `json:"cause"`
	// Until says what clears the fault, besides a reset.
	Until Text `json:"until"`
}

func (f Fault) String() string { return fmt.Sprintf("it fails the check %s: %s", f.Check, f.Cause) }

// CheckDigest is a Fault's Digest.
func CheckDigest(check device.Check) string { return digest(check) }

// MatchDigest is a Census's Digest.
func MatchDigest(spec device.Spec) string { return digest(spec.Match) }

func digest[T device.Check | []device.Match](value T) string {
	data, _ := json.Marshal(value) // It was read from JSON.
	return Checksum(data)[:8]
}

// CountsFor is false for a check that these editions of the Devices lack. A node's source has the newest
// Devices at once, and an edited check must not take devices from a pool to which it has not been promoted.
func (f Fault) CountsFor(devices map[string]device.Spec) bool {
	spec, known := devices[f.Device]
	return !known || slices.ContainsFunc(spec.Health, func(check device.Check) bool { return CheckDigest(check) == f.Digest })
}

// Health is what the checks have found of one device.
type Health struct {
	Faults []Fault `json:"faults,omitempty"`
	// Warnings are troubles for which a device is still offered.
	Warnings []Text `json:"warnings,omitempty"`
}

// IsTroubled reports whether there is anything to tell.
func (h Health) IsTroubled() bool { return len(h.Faults)+len(h.Warnings) > 0 }

// DescribeFaults says why a device is Faulty, and how to clear that.
func (d PresentDevice) DescribeFaults(node string) string {
	var parts []string
	for _, fault := range d.Faults {
		parts = append(parts, fmt.Sprintf("%s, until %s", fault, fault.Until))
	}
	return fmt.Sprintf("%s is Faulty: %s. To reset it: kubectl annotate node %s %s=%s",
		d.Hardware, strings.Join(parts, "; "), node, label.ResetAnnotation, d.Address.Encoded())
}

// Census counts the physical devices of one Device on a node.
type Census struct {
	// Working are not Faulty, and Bound are those of them that have a driver.
	Working int `json:"working"`
	Bound   int `json:"bound,omitempty"`
	// Lent are those that a VM or a program may have taken from theirs. They may get one again, or not.
	Lent int `json:"lent,omitempty"`
	// Digest names the Device's entries. Counts by different entries cannot be compared.
	Digest string `json:"digest"`
}

// Label is the value of label.WorkingPrefix.
func (c Census) Label() string {
	return fmt.Sprintf("%d.%d.%d.%s", c.Working, c.Bound, c.Lent, c.Digest)
}

// ParseCensus is the inverse of Label. Any other text counts no device.
func ParseCensus(value string) (c Census) {
	if _, err := fmt.Sscanf(value, "%d.%d.%d.%s", &c.Working, &c.Bound, &c.Lent, &c.Digest); err != nil {
		return Census{}
	}
	return c
}

// IsBelow reports whether devices are missing, Faulty or without a driver that were not so before.
func (c Census) IsBelow(before Census) bool {
	return c.Working < before.Working || c.Bound+c.Lent < before.Bound
}

// Units counts those of a rule's resource.
type Units struct {
	Free int `json:"free,omitempty"`
	// Taken are held by pods, or withheld from them.
	Taken int `json:"taken,omitempty"`
	// FreeDevices are those that the free units are of.
	FreeDevices int `json:"freeDevices,omitempty"`
}

// HealthTask is the input of the commands that verify and reset devices.
type HealthTask struct {
	// Expected is what CommandVerify must find, by the names of Devices.
	Expected map[string]Census `json:"expected,omitempty"`
	// Address is the device of the other commands.
	Address string `json:"address,omitempty"`
	// Evicted are the device's holders that have left, as namespace/name. The kubelet may list them for a while yet.
	Evicted []string `json:"evicted,omitempty"`
	// Cause is why CommandWithhold makes the device Faulty.
	Cause Text `json:"cause,omitempty"`
}
