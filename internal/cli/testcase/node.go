package testcase

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/health"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/pkg/ruletest"
)

// MakeNode returns the case's node, with the labels that the kubelet and the source would give it.
func (c Case) MakeNode(devices *match.Set) *corev1.Node {
	name, arch := cmp.Or(c.Node.Name, "node-1"), cmp.Or(c.Node.Arch, "amd64")
	labels := devices.Labels(c.machine(), name)
	labels[label.Scanned], labels[corev1.LabelHostname], labels[corev1.LabelArchStable], labels[corev1.LabelOSStable] = "true", name, arch, "linux"
	maps.Copy(labels, c.Node.Labels)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: c.Node.Annotations},
		Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KernelVersion: cmp.Or(c.Node.Kernel, "6.12.0"), Architecture: arch, OSImage: c.Node.OSImage}},
	}
	for _, kind := range c.Node.Conditions {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeConditionType(kind), Status: corev1.ConditionTrue})
	}
	return node
}

func (c Case) machine() sysfs.Result {
	machine := sysfs.Result{Devices: c.hardware, Modules: map[string]bool{}}
	for _, module := range c.Node.Modules {
		machine.Modules[strings.ReplaceAll(module, "-", "_")] = true
	}
	return machine
}

// Health runs the checks on the case's devices.
func (c Case) Health(nodeName string, devices *match.Set, specs map[string]device.Spec) health.Findings {
	attributes := map[health.Place]map[string]string{}
	for i, d := range c.hardware {
		attributes[health.PlaceOf(d)] = c.Devices[i].Attributes
	}
	return health.CheckMadeUp(health.Subjects(c.hardware, devices.Names(c.machine(), nodeName), specs), attributes)
}

// device returns what a scan would find. Its place in the case, from 1, gives it a default address.
func (p *parser) device(at path, d ruletest.Device, place int) sysfs.Device {
	var found []sysfs.Device
	if d.USB != nil {
		found = append(found, p.usb(at.in("usb"), d.USB, place))
	}
	if d.PCI != nil {
		found = append(found, p.pci(at.in("pci"), d.PCI, place))
	}
	if d.Platform != nil {
		found = append(found, sysfs.Device{Bus: sysfs.Platform, Address: fmt.Sprint("device-", place), Compatible: d.Platform.Compatible})
	}
	if d.Dev != nil {
		if err := match.CheckDevGlob(d.Dev.Path); err != nil {
			p.errorf(at.in("dev", "path"), "%v", err)
		}
		found = append(found, sysfs.Device{Bus: sysfs.Dev, Address: d.Dev.Path})
	}
	if len(found) != 1 {
		p.errorf(at, "a device has exactly one of usb, pci, platform and dev")
		return sysfs.Device{}
	}
	return found[0]
}

func (p *parser) usb(at path, usb *ruletest.USB, place int) sysfs.Device {
	d := sysfs.Device{
		Bus: sysfs.USB, Address: cmp.Or(usb.Port, fmt.Sprint("1-", place)),
		Vendor: p.hex(at.in("vendor"), usb.Vendor, 4), Product: p.hex(at.in("product"), usb.Product, 4),
		Serial: usb.Serial, Manufacturer: usb.Manufacturer, ProductName: usb.ProductName,
	}
	d.SetUSBClass(cmp.Or(p.hex(at.in("class"), cmp.Or(usb.Class, "00"), 2, 4, 6), "000000"))
	for number := range int(max(1, usb.Interfaces)) {
		d.Interfaces = append(d.Interfaces, sysfs.Interface{Number: number, Class: d.Class, Subclass: d.Subclass, Protocol: d.Protocol})
	}
	return d
}

func (p *parser) pci(at path, pci *ruletest.PCI, place int) sysfs.Device {
	return sysfs.Device{
		Bus: sysfs.PCI, Address: strings.ToLower(cmp.Or(pci.Address, fmt.Sprintf("0000:%02x:00.0", place))),
		Vendor: p.hex(at.in("vendor"), pci.Vendor, 4), Product: p.hex(at.in("product"), pci.Product, 4),
		Class:            p.hex(at.in("class"), cmp.Or(pci.Class, "00"), 2, 4, 6),
		SubsystemVendor:  p.hex(at.in("subsystemVendor"), cmp.Or(pci.SubsystemVendor, "0000"), 4),
		SubsystemProduct: p.hex(at.in("subsystemProduct"), cmp.Or(pci.SubsystemProduct, "0000"), 4),
		TotalVFs:         int(pci.TotalVFs), NumVFs: int(pci.NumVFs), PhysFn: strings.ToLower(pci.PhysicalFunction),
	}
}
