package gdp

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/cli/importer/hostdev"
	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// coral has a USB Coral's ids before and after its firmware loads. A Device with only one pair would lose the Coral on first use.
var coral = []usbSpec{{Vendor: "1a6e", Product: "089a"}, {Vendor: "18d1", Product: "9302"}}

// usb converts a group whose pods get raw nodes in /dev/bus/usb.
func (c *converter) usb(specs []usbSpec, list *yaml.Node) ([]unit, error) {
	offer := hostdev.Offer{Expose: rule.Expose{Nodes: device.Values{"usb"}, Follow: true}}
	for i, spec := range specs {
		var err error
		spec.Vendor, err = c.usbID(list.Content[i], "vendor")
		if err != nil {
			return nil, err
		}
		spec.Product, err = c.usbID(list.Content[i], "product")
		if err != nil {
			return nil, err
		}
		if manifest.HasPlaceholder(spec.Serial) {
			return nil, fmt.Errorf("serial %q has a variable; put its value in", spec.Serial)
		}
		// The plugin compares a serial with its padding, and hwrules without.
		padded := spec.Serial
		if spec.Serial = strings.TrimSpace(padded); spec.Serial == "" && padded != "" {
			return nil, errors.New("serial is only spaces, which a Device cannot test; match the device by its port")
		}
		if slices.Contains(coral, spec) {
			offer.Match = hostdev.Union(offer.Match, coral[0].entry(), coral[1].entry())
		} else {
			offer.Match = hostdev.Union(offer.Match, spec.entry())
		}
	}
	switch {
	case len(specs) > 1 && slices.ContainsFunc(specs, func(s usbSpec) bool { return !slices.Contains(coral, s) }):
		c.leavef(list, "one unit of several USB devices", "each is now a unit of its own, so a pod that needs them all must request as many")
	case specs[0].Serial == "":
		c.warnf(list, "where several devices fit this group, the plugin gave a pod all of them as one unit; now each is a unit of its own")
	}
	return []unit{{Offer: offer}}, nil
}

func (s usbSpec) entry() device.Match {
	usb := &device.USB{Vendor: device.Values{s.Vendor}, Product: device.Values{s.Product}}
	if s.Serial != "" {
		usb.Serial = device.Values{s.Serial}
	}
	return device.Match{USB: usb}
}

// usbID reads an id as its author meant it, and warns where the plugin read another.
func (c *converter) usbID(spec *yaml.Node, key string) (string, error) {
	n := manifest.Field(spec, key)
	if n == nil {
		return "", fmt.Errorf("%s is missing, so the plugin matches nothing", key)
	}
	id, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(n.Value), "0x"), 16, 16)
	var number uint64
	if n.ShortTag() == "!!int" && n.Decode(&number) == nil {
		// Without quotes YAML makes a number of it. The plugin takes that for the id in a config file, and its digits for hex in a flag.
		asRead := fmt.Sprintf("%04x", number)
		if c.fromFlags {
			asRead = fmt.Sprintf("%04d", number)
		} else if len(n.Value) != 4 && n.Value[0] != '0' && number <= 0xffff {
			// It was not copied from lsusb, so the number is meant.
			return asRead, nil
		}
		if err == nil && asRead != fmt.Sprintf("%04x", id) {
			c.warnf(n, "%s %s is taken for hex %04x; without quotes the plugin read it as %s, so check which is meant", key, n.Value, id, asRead)
		}
	}
	if err != nil {
		return "", fmt.Errorf("%s %q is not an id; expected four hex digits", key, n.Value)
	}
	return fmt.Sprintf("%04x", id), nil
}
