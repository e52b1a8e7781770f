package sriov

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// PolicyKind is the kind of document that ConvertPolicy takes.
const PolicyKind = "SriovNetworkNodePolicy"

// resourceDomain is the operator's default, which no policy states.
const resourceDomain = "openshift.io"

// policySpec has the fields that a Rule has a place for. The others are in leftOut.
type policySpec struct {
	ResourceName      string            `json:"resourceName"`
	NodeSelector      map[string]string `json:"nodeSelector"`
	NumVFs            int               `json:"numVfs"`
	DeviceType        string            `json:"deviceType"`
	ExternallyManaged bool              `json:"externallyManaged"`
	NICSelector       nicSelector       `json:"nicSelector"`
}

type nicSelector struct {
	Vendor      string   `json:"vendor"`
	DeviceID    string   `json:"deviceID"`
	RootDevices []string `json:"rootDevices"`
	PFNames     []string `json:"pfNames"`
	NetFilter   string   `json:"netFilter"`
}

const configuresNoNetwork = "hwrules configures no network interface"

// leftOut says why each of the other fields is not carried over.
var leftOut = map[string]string{
	"mtu":             configuresNoNetwork,
	"linkType":        configuresNoNetwork,
	"eSwitchMode":     configuresNoNetwork,
	"bridge":          configuresNoNetwork,
	"devlinkParams":   configuresNoNetwork,
	"vdpaType":        "hwrules makes no vDPA devices",
	"isRdma":          "serve RDMA with the SR-IOV network device plugin",
	"needVhostNet":    "add a Device for /dev/vhost-net and /dev/net/tun under expose.also",
	"excludeTopology": "a function's NUMA node is always reported",
	"priority":        "two rules that make functions on one card are in conflict; to rank them, give both a group and a priority",
}

// Policy is a converted SriovNetworkNodePolicy.
type Policy struct {
	// Physical matches the cards. Virtual matches their functions, and is nil without vfio.
	Physical, Virtual *device.Spec

	spec policySpec
	// pooled says that a Share serves its functions.
	pooled bool
}

// ConvertPolicy takes a SriovNetworkNodePolicy's spec. It returns nil if there are errors, or if nothing is left to do.
func ConvertPolicy(file string, node *yaml.Node, operator Operator) (*Policy, report.Log) {
	carried, notes := withoutLeftOut(file, node)
	p := &Policy{}
	if notes.Note(yamldoc.DecodeNode(file, carried, &p.spec)); notes.HasErrors() {
		return nil, notes
	}
	at := func(field string) diag.Position { return yamldoc.At(file, cmp.Or(yamldoc.Field(node, field), node)) }
	nics := p.spec.NICSelector
	switch {
	case p.spec.NumVFs == 0:
		notes.Leavef(at("numVfs"), "this policy", "it makes no virtual functions, so it needs no Rule")
		return nil, notes
	case p.spec.ExternallyManaged:
		notes.Leavef(at("externallyManaged"), "this policy", "another tool makes its functions, and the host may be using some. "+
			"To serve the others, write a Device with their addresses, and a Rule with vfio and expose")
		return nil, notes
	case !slices.Contains([]string{"", "netdevice", "vfio-pci"}, p.spec.DeviceType):
		notes.Errorf(at("deviceType"), "deviceType is %q; expected netdevice or vfio-pci", p.spec.DeviceType)
		return nil, notes
	// Leaving these out would match more ports than the policy does, perhaps the node's own.
	case len(nics.RootDevices) == 0 && (len(nics.PFNames) > 0 || nics.NetFilter != "" || nics.Vendor+nics.DeviceID == ""):
		notes.Errorf(at("nicSelector"), "a Device goes by ids and PCI addresses, and not by pfNames or netFilter; add rootDevices, as `ethtool -i NAME` gives them, and import again")
		return nil, notes
	case len(nics.PFNames) > 0 || nics.NetFilter != "":
		notes.Leavef(at("nicSelector"), "pfNames and netFilter", "the Device matches every port in rootDevices")
	}

	p.spec.NodeSelector = operator.confine(p.spec.NodeSelector, at("nodeSelector"), &notes)
	p.Physical = pciDevice(device.PCI{Vendor: values(nics.Vendor), Product: values(nics.DeviceID), Address: nics.RootDevices, SRIOV: new(true)})
	notes.Warnf(at("numVfs"), "hwrules refuses functions that the operator has made; delete this policy there before you apply the Rule")
	if nics.hasRange() {
		notes.Warnf(at("nicSelector"), "only one Rule may make a card's functions; if other policies have the other ranges, keep sriov in just one of their Rules")
	}
	if why := p.whyNoVFIO(); why != "" {
		notes.Leavef(at("resourceName"), "the resource "+p.resource(), "%s", why)
	} else {
		p.Virtual = pciDevice(device.PCI{Vendor: values(nics.Vendor), VirtualFunction: new(true), PhysicalFunction: nics.RootDevices})
		notes.Warnf(at("resourceName"), "%s is served with KubeVirt's variable, but not the PCIDEVICE_ ones that Multus and DPDK programs read; "+
			"for those, remove expose and keep the SR-IOV network device plugin", p.resource())
	}
	return p, notes
}

// withoutLeftOut returns a copy of a spec without those fields, and names each that is not at its default.
func withoutLeftOut(file string, spec *yaml.Node) (carried *yaml.Node, notes report.Log) {
	if spec.Kind != yaml.MappingNode {
		return spec, notes
	}
	carried = new(*spec)
	carried.Content = nil
	for pair := range slices.Chunk(spec.Content, 2) {
		key, value := pair[0], pair[1]
		isDefault := len(value.Content) == 0 && slices.Contains([]string{"", "null", "0", "false", "legacy"}, value.Value)
		if why := leftOut[key.Value]; why == "" {
			carried.Content = append(carried.Content, key, value)
		} else if !isDefault {
			notes.Leavef(yamldoc.At(file, key), key.Value, "%s", why)
		}
	}
	return carried, notes
}

// whyNoVFIO says why the Rule neither binds nor serves the functions, or gives "".
func (p *Policy) whyNoVFIO() string {
	switch nics := p.spec.NICSelector; {
	case p.spec.DeviceType != "vfio-pci":
		return "a network interface reaches a pod through the SR-IOV network device plugin and its CNI plugin, so keep those"
	case nics.hasRange():
		return "it has only a range of the functions; write a Device with their addresses, for vfio and expose"
	case len(nics.RootDevices) == 0:
		return "ids do not tell these cards' functions from others; add rootDevices and import again, or write a Device with the functions' own ids, for vfio and expose"
	}
	return ""
}

func (s nicSelector) hasRange() bool {
	return slices.ContainsFunc(s.PFNames, func(name string) bool { return strings.Contains(name, "#") })
}

func (p *Policy) resource() string { return resourceDomain + "/" + p.spec.ResourceName }

// Rule takes the names that the two Devices were given.
func (p *Policy) Rule(physical, virtual string) rule.Spec {
	s := rule.Spec{When: "hasDevice('" + physical + "')", SRIOV: &rule.SRIOV{Device: physical, NumVFs: p.spec.NumVFs}}
	if len(p.spec.NodeSelector) > 0 {
		s.NodeSelector = &metav1.LabelSelector{MatchLabels: p.spec.NodeSelector}
	}
	if p.Virtual != nil {
		s.VFIO = &rule.VFIO{Device: virtual}
	}
	if p.Virtual != nil && !p.pooled {
		s.Expose = &rule.Expose{Device: virtual, Resource: p.resource()}
	}
	return s
}

// pciDevice keeps to network cards, as the operator does.
func pciDevice(pci device.PCI) *device.Spec {
	pci.Class = device.Values{"02"}
	return &device.Spec{Match: []device.Match{{PCI: &pci}}}
}

func values(value string) device.Values {
	if value == "" {
		return nil
	}
	return device.Values{value}
}
