package nfdcustom

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/config/devicedoc"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
)

// MaxTerms bounds the conditions in one rule, counted once for each alternative that they apply to.
const MaxTerms = 1000

// NamePrefix keeps the Device for a rule named intel.gpu from replacing the shipped intel-gpu.
const NamePrefix = "nfd-"

// Draft gathers the entries of the Device that stands for one rule.
type Draft struct {
	Diags   diag.List
	entries []device.Match
	places  []diag.Position
	keys    []string
}

// IDs returns the values that are hex ids with that number of digits, spelt as in sysfs, and warns of the rest.
// NFD compares ids as text, so the rest never matched anything.
func (d *Draft) IDs(at diag.Position, field string, values []string, digits int) device.Values {
	var ids device.Values
	for _, value := range values {
		id := strings.TrimPrefix(strings.ToLower(value), "0x")
		if len(id) != digits || strings.Trim(id, "0123456789abcdef") != "" {
			d.Diags.Warnf(at, "%s %q never matched, and is left out: NFD expects %d hex digits there", field, value, digits)
			continue
		}
		if id != value {
			d.Diags.Warnf(at, "%s %q never matched in NFD, which wants it spelt %q; it will match now", field, value, id)
		}
		ids = append(ids, id)
	}
	return ids
}

// Add adds an alternative: all of the devices, on a node that meets the conditions of node. The first device is the one counted.
func (d *Draft) Add(at diag.Position, devices []device.Match, node device.Match) {
	entry := devices[0]
	if len(devices) > 1 {
		entry.With = devices[1:]
	}
	entry.Modules, entry.NodeName, entry.NodeNamePattern = node.Modules, node.NodeName, node.NodeNamePattern
	// Alternatives can become the same, as those for a loaded and an enabled module do.
	if key, _ := json.Marshal(entry); !slices.Contains(d.keys, string(key)) {
		d.keys = append(d.keys, string(key))
		d.entries = append(d.entries, entry)
		d.places = append(d.places, at)
	}
}

// Device returns the checked Device, or nil if there are no entries or there are errors.
func (d *Draft) Device(at diag.Position, ruleName string, labels map[string]string) *device.Device {
	if len(d.entries) == 0 {
		return nil
	}
	dev := &device.Device{
		APIVersion: device.APIVersion, Kind: device.Kind, Metadata: device.Metadata{Name: deviceName(ruleName)},
		Spec: device.Spec{Match: d.entries, Labels: labels},
	}
	d.Diags = append(d.Diags, devicedoc.Check(dev, func(path ...any) diag.Position {
		if len(path) > 2 && path[1] == "match" {
			return d.places[path[2].(int)]
		}
		return at
	})...)
	if d.Diags.HasErrors() {
		return nil
	}
	return dev
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

func deviceName(ruleName string) string {
	ruleName = ruleName[strings.LastIndex(ruleName, "/")+1:]
	name := notInNames.ReplaceAllString(NamePrefix+strings.ToLower(ruleName), "-")
	return strings.TrimRight(name[:min(len(name), yamldoc.MaxNameLength)], "-")
}
