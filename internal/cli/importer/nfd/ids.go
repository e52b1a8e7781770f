package nfd

import (
	"regexp"
	"slices"
	"strings"

	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"

	"github.com/hwrules/hwrules/pkg/device"
)

// idField is one of NFD's hex attributes, and its place in an entry.
type idField struct {
	digits int
	of     func(*device.Match) *device.Values
}

var pciFields = map[string]idField{
	"vendor":           {4, func(m *device.Match) *device.Values { return &m.PCI.Vendor }},
	"device":           {4, func(m *device.Match) *device.Values { return &m.PCI.Product }},
	"class":            {4, func(m *device.Match) *device.Values { return &m.PCI.Class }},
	"subsystem_vendor": {4, func(m *device.Match) *device.Values { return &m.PCI.SubsystemVendor }},
	"subsystem_device": {4, func(m *device.Match) *device.Values { return &m.PCI.SubsystemProduct }},
}

var usbFields = map[string]idField{
	"vendor": {4, func(m *device.Match) *device.Values { return &m.USB.Vendor }},
	"device": {4, func(m *device.Match) *device.Values { return &m.USB.Product }},
	"class":  {2, func(m *device.Match) *device.Values { return &m.USB.Class }},
}

func (c *conjunction) pci(term nfd.FeatureMatcherTerm) error {
	blank := func() device.Match { return device.Match{PCI: &device.PCI{}} }
	return c.device(term, blank, pciFields, func(m *device.Match, name string, e nfd.MatchExpression) bool {
		exists := e.Op == nfd.MatchExists && len(e.Value) == 0
		if name != "sriov_totalvfs" || !exists && (e.Op != nfd.MatchGt || !slices.Equal(e.Value, nfd.MatchValue{"0"})) {
			return false
		}
		if exists {
			c.draft.Diags.Warnf(c.at, "sriov_totalvfs now has to be above 0; NFD also matched a device where it is 0")
		}
		m.PCI.SRIOV = new(true)
		return true
	})
}

func (c *conjunction) usb(term nfd.FeatureMatcherTerm) error {
	for name, e := range expressions(term) {
		// NFD asks whether some interface has another class, which except cannot express.
		if name == "class" && e.Op == nfd.MatchNotIn {
			return unsupported(term, name, e)
		}
	}
	blank := func() device.Match { return device.Match{USB: &device.USB{}} }
	return c.device(term, blank, usbFields, func(m *device.Match, name string, e nfd.MatchExpression) bool {
		if name != "serial" || e.Op != nfd.MatchIn || len(e.Value) == 0 || slices.Contains(e.Value, "") {
			return false
		}
		m.USB.Serial = device.Values(e.Value)
		return true
	})
}

// device adds the entry for a term. convertOther is given each attribute that is not an id, and reports whether it could convert it.
func (c *conjunction) device(term nfd.FeatureMatcherTerm, blank func() device.Match, fields map[string]idField,
	convertOther func(*device.Match, string, nfd.MatchExpression) bool) error {
	m := blank()
	narrowed, neverMatches := false, false
	for name, e := range expressions(term) {
		field, isID := fields[name]
		if !isID {
			if !convertOther(&m, name, e) {
				return unsupported(term, name, e)
			}
			narrowed = true
			continue
		}
		switch hasValue := len(e.Value) > 0; {
		case !hasValue && (e.Op == nfd.MatchExists || e.Op == nfd.MatchAny):
		// Every device has each id.
		case hasValue && e.Op == nfd.MatchIn:
			ids := c.draft.IDs(c.at, name, e.Value, field.digits)
			if ids == nil {
				neverMatches = true
			}
			*field.of(&m) = ids
			narrowed = true
		case hasValue && e.Op == nfd.MatchNotIn:
			if ids := c.draft.IDs(c.at, name, e.Value, field.digits); ids != nil {
				except := blank()
				*field.of(&except) = ids
				m.Except = append(m.Except, except)
			}
		case hasValue && e.Op == nfd.MatchInRegexp:
			ids := ranges(e.Value, field.digits)
			if ids == nil {
				return unsupported(term, name, e)
			}
			*field.of(&m) = ids
			narrowed = true
		default:
			return unsupported(term, name, e)
		}
	}
	if neverMatches {
		return errNever
	}
	if !narrowed {
		*fields["vendor"].of(&m) = device.Values{"0000-ffff"}
	}
	c.devices = append(c.devices, m)
	return nil
}

var prefixPattern = regexp.MustCompile(`^(\^?)([0-9a-f]+)(\$?)$`)

// ranges converts patterns that are a whole id or its beginning, such as ^03. It returns nil for any other.
func ranges(patterns []string, digits int) device.Values {
	var values device.Values
	for _, pattern := range patterns {
		parts := prefixPattern.FindStringSubmatch(pattern)
		if parts == nil {
			return nil
		}
		switch id, free := parts[2], digits-len(parts[2]); {
		case free == 0:
			values = append(values, id)
		case free > 0 && parts[1] != "" && parts[3] == "":
			values = append(values, id+strings.Repeat("0", free)+"-"+id+strings.Repeat("f", free))
		default:
			return nil
		}
	}
	return values
}
