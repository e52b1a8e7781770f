package adopt

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
)

// ConfigMapName is that of Manifest's.
func (a Adoption) ConfigMapName() string { return "adopted-" + a.Name }

// Manifest is a ConfigMap with the Documents, for kubectl or for Git.
func (a Adoption) Manifest(namespace string) string {
	var text strings.Builder
	fmt.Fprintf(&text, `apiVersion: v1
kind: ConfigMap
metadata:
  name: %s
  namespace: %s
  labels: {%s: "true"}
data:
  %s.yaml: |
`, a.ConfigMapName(), quote(namespace), label.Rules, a.Name)
	for line := range strings.Lines(a.Documents()) {
		text.WriteString("    " + line)
	}
	return text.String()
}

// Documents is the Device and the Rule as a rule file.
func (a Adoption) Documents() string {
	var text strings.Builder
	begin := func(kind string) {
		fmt.Fprintf(&text, "apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec:\n", device.APIVersion, kind, quote(a.Name))
	}
	begin("Device")
	text.WriteString("  match:\n")
	for _, m := range a.Match {
		text.WriteString("    - " + hardwareOf(m) + "\n")
		if len(m.NodeName) > 0 {
			text.WriteString("      nodeName: " + quote(m.NodeName[0]) + "\n")
		}
	}
	text.WriteString("---\n")
	begin("Rule")
	fmt.Fprintf(&text, "  expose:\n    device: %s\n", quote(a.Name))
	field := func(name string, isSet bool, value string) {
		if isSet {
			fmt.Fprintf(&text, "    %s: %s\n", name, value)
		}
	}
	e := a.Expose
	field("nodes", len(e.Nodes) > 0, list(e.Nodes))
	field("also", len(e.Also) > 0, list(e.Also))
	field("shares", e.Shares > 1, strconv.Itoa(e.Shares))
	field("path", e.Path != "", e.Path)
	field("follow", e.Follow, "true")
	field("takeOver", e.TakeOver, "true")
	return text.String()
}

// Advice tells a person what to do with a pod.
func (a Adoption) Advice() string {
	return fmt.Sprintf("The device is known by %s.\nGive the container this:  resources: {limits: {%s: 1}}\nIt will find the device %s.\n",
		a.KnownBy, ruleset.Resource(&a.Expose), a.Finds)
}

func hardwareOf(m device.Match) string {
	var fields []string
	add := func(name string, values device.Values) {
		if len(values) > 0 {
			fields = append(fields, name+": "+quote(values[0]))
		}
	}
	bus := "dev"
	switch {
	case m.USB != nil:
		bus = "usb"
		add("vendor", m.USB.Vendor)
		add("product", m.USB.Product)
		add("serial", m.USB.Serial)
		add("port", m.USB.Port)
	case m.PCI != nil:
		bus = "pci"
		add("vendor", m.PCI.Vendor)
		add("product", m.PCI.Product)
		add("address", m.PCI.Address)
	default:
		add("path", m.Dev.Path)
	}
	return bus + ": {" + strings.Join(fields, ", ") + "}"
}

func list(values []string) string {
	var quoted []string
	for _, value := range values {
		quoted = append(quoted, quote(value))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// notForTools hides what Flux's substitution and Helm's templates would act on.
var notForTools = strings.NewReplacer("$", `\x24`, "{", `\x7b`)

// quote gives one line of ASCII. YAML has all of Go's escapes.
func quote(text string) string { return notForTools.Replace(strconv.QuoteToASCII(text)) }
