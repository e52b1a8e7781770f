package nfdcustom

import (
	"slices"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
)

// LegacyDevices returns a Device for each usbId or pciId rule in a worker config, with the rule's label as its only Spec.Labels.
// Current rules are passed over, since NFD still evaluates them.
// The last rule comes first, because it wins a label in NFD, and the first Device does here.
func LegacyDevices(file string, data []byte) ([]*device.Device, diag.List) {
	roots, diags := yamldoc.Nodes(file, data)
	var devices []*device.Device
	for _, root := range roots {
		rules, found := Find(file, root)
		diags = append(diags, found...)
		for _, rule := range rules {
			if !IsLegacy(rule) {
				continue
			}
			dev, rest, found := ConvertLegacy(file, rule)
			diags = append(diags, found...)
			if dev != nil {
				devices = append(devices, dev)
			}
			if len(rest.MatchOn) > 0 {
				diags.Warnf(yamldoc.At(file, rule), "rule %q has entries that are not about devices, which nothing evaluates; `hwrules import` makes a NodeFeatureRule of them", rest.Name)
			}
		}
	}
	slices.Reverse(devices)
	return devices, diags
}
