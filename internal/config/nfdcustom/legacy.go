package nfdcustom

import (
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
)

// Legacy is a matchOn rule, which NFD has ignored since 0.15.
type Legacy struct {
	Name    string    `json:"name"`
	Value   *string   `json:"value"`
	MatchOn []Matcher `json:"matchOn"`
}

// Matcher is one alternative of a Legacy rule. All of its fields must hold.
type Matcher struct {
	PCIID      *PCIID   `json:"pciId"`
	USBID      *USBID   `json:"usbId"`
	LoadedKMod []string `json:"loadedKMod"`
	CPUID      []string `json:"cpuId"`
	KConfig    []string `json:"kConfig"`
	Nodename   []string `json:"nodename"`
}

// PCIID fits one device that has any value of each list.
type PCIID struct {
	Class  []string `json:"class"`
	Vendor []string `json:"vendor"`
	Device []string `json:"device"`
}

// USBID is like PCIID.
type USBID struct {
	Class  []string `json:"class"`
	Vendor []string `json:"vendor"`
	Device []string `json:"device"`
	Serial []string `json:"serial"`
}

// IsLegacy reports whether a rule that Find returned is a Legacy one.
func IsLegacy(rule *yaml.Node) bool { return yamldoc.Field(rule, "matchOn") != nil }

// Labels returns the rule's one label.
func (l Legacy) Labels() map[string]string {
	key, value := l.Name, "true"
	if !strings.Contains(key, "/") {
		key = label.DevicePrefix + key
	}
	if l.Value != nil {
		value = *l.Value
	}
	return map[string]string{key: value}
}

// ConvertLegacy splits a rule into a Device, or nil, and the rest: the rule with only the alternatives that no Device can express.
func ConvertLegacy(file string, node *yaml.Node) (dev *device.Device, rest Legacy, diags diag.List) {
	var rule Legacy
	at := yamldoc.At(file, node)
	if diags := yamldoc.DecodeNode(file, node, &rule); diags.HasErrors() {
		return nil, rest, diags
	}
	for key, value := range rule.Labels() {
		if err := match.CheckLabel(key, value); err != nil {
			diags.Errorf(at, "rule %q: %v", rule.Name, err)
		}
	}
	if n := len(rule.MatchOn); n == 0 || n > MaxTerms {
		diags.Errorf(at, "rule %q has %d entries under matchOn; expected 1 to %d", rule.Name, n, MaxTerms)
	}
	if diags.HasErrors() {
		return nil, rest, diags
	}
	rest = Legacy{Name: rule.Name, Value: rule.Value}
	var draft Draft
	for i, m := range rule.MatchOn {
		if m.PCIID == nil && m.USBID == nil || len(m.CPUID)+len(m.KConfig) > 0 {
			rest.MatchOn = append(rest.MatchOn, m)
			continue
		}
		draft.addLegacy(yamldoc.At(file, yamldoc.Field(node, "matchOn").Content[i]), m)
	}
	dev = draft.Device(at, rule.Name, rule.Labels())
	return dev, rest, draft.Diags
}

func (d *Draft) addLegacy(at diag.Position, m Matcher) {
	// An entry can never match if it names no id at all, or if none of a field's ids is valid.
	canMatch := true
	validIDs := func(field string, values []string, digits int) device.Values {
		valid := d.IDs(at, field, values, digits)
		if len(values) > 0 && len(valid) == 0 {
			canMatch = false
		}
		return valid
	}
	var devices []device.Match
	if p := m.PCIID; p != nil {
		if len(p.Vendor)+len(p.Device)+len(p.Class) == 0 {
			canMatch = false
		}
		devices = append(devices, device.Match{PCI: &device.PCI{
			Vendor:  validIDs("vendor", p.Vendor, 4),
			Product: validIDs("device", p.Device, 4),
			Class:   validIDs("class", p.Class, 4),
		}})
	}
	if u := m.USBID; u != nil {
		if len(u.Vendor)+len(u.Device)+len(u.Class)+len(u.Serial) == 0 {
			canMatch = false
		}
		devices = append(devices, device.Match{USB: &device.USB{
			Vendor:  validIDs("vendor", u.Vendor, 4),
			Product: validIDs("device", u.Device, 4),
			Class:   validIDs("class", u.Class, 2),
			Serial:  orNil(u.Serial),
		}})
	}
	if !canMatch {
		d.Diags.Warnf(at, "this entry could match no device, and is left out")
		return
	}
	d.Add(at, devices, device.Match{Modules: orNil(m.LoadedKMod), NodeNamePattern: orNil(m.Nodename)})
}

// orNil turns an empty list into nil. To NFD an empty list meant any value, but in a Device it is an error.
func orNil(values []string) device.Values {
	if len(values) == 0 {
		return nil
	}
	return values
}
