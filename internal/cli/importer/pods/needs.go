package pods

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/cli/importer/hostdev"
	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// need is a device that a container reaches.
type need struct {
	hostdev.Offer
	hostPath string
	// doubts are what the user should check.
	doubts []string
}

var (
	// Every container has these, or they are no devices.
	notDevice = regexp.MustCompile(`^/dev/(shm|pts|mqueue|hugepages[^/]*|fd|log|null|zero|full|u?random|std(in|out|err)|tty|console|termination-log|tcp|udp)(/|$)`)
	// Whoever requests one of these could read the node's data.
	storage = regexp.MustCompile(`^/dev/((sd|vd|xvd|hd)[a-z]|nvme|mmcblk|dm-|md\d|loop|nbd|rbd|zd\d|zfs|(disk|mapper|block|zvol|k?mem|port|kmsg)(/|$))`)
	// A pod with one of these manages the node.
	systemPath = regexp.MustCompile(`^/(dev|proc)?$|/kubelet(/|$)|^/(etc|opt)/cni(/|$)`)
	pathInText = regexp.MustCompile(`(?:^|[\s=:,"'])(/dev/[\w/#+.:@-]*\w)`)
)

func isDevice(hostPath string) bool {
	return (hostPath == "/dev" || strings.HasPrefix(hostPath, "/dev/")) && !notDevice.MatchString(hostPath)
}

// usbPrograms gives the shipped Device that a program looks for on the USB bus, by the name of its image.
var usbPrograms = []struct {
	image  *regexp.Regexp
	device string
}{
	{regexp.MustCompile(`^frigate$`), "coral-usb"},
	{regexp.MustCompile(`^(nut|nut-upsd|nut-server|network-ups-tools)$`), "ups"},
	{regexp.MustCompile(`rtl[-_]?(433|amr|sdr|tcp)|readsb|dump(1090|978)|ultrafeeder`), "rtl-sdr"},
}

// needs returns every device that the container is seen to reach. Its error says why the container must stay as it is.
// With one device that no Rule can give, it would need its privilege as before, so none is converted.
func (c container) needs(shipped Shipped) ([]need, error) {
	for _, m := range c.mounts {
		if systemPath.MatchString(m.hostPath) {
			return nil, fmt.Errorf("it mounts the host's %s, as a system pod does; if it needs only one device, mount just that and import again", m.hostPath)
		}
	}
	var needs []need
	for _, m := range c.devices() {
		n, err := c.need(m, shipped)
		if err != nil {
			return nil, err
		}
		needs = append(needs, n)
	}
	if len(needs) == 0 {
		return nil, errors.New("it is privileged, but no device is seen to depend on that; if it needs one, `hwrules adopt` writes the Rule")
	}
	return needs, nil
}

// devices returns the mounts from /dev, and what the container's settings name beyond them.
func (c container) devices() []mount {
	var devices []mount
	mentioned := pathsIn(c.settings...)
	for _, m := range c.mounts {
		known := len(devices)
		// A directory of serial links stands for those of them that the settings name.
		for _, p := range mentioned {
			if rest, below := strings.CutPrefix(p, m.path+"/"); below && strings.HasPrefix(m.hostPath, "/dev/serial") {
				devices = append(devices, mount{hostPath: path.Join(m.hostPath, rest), path: p})
			}
		}
		if len(devices) == known && isDevice(m.hostPath) {
			devices = append(devices, m)
		}
	}
	// What a container with a device plugin's resource names may come from that.
	hasPlugin := c.requests(func(name string) bool { return strings.Contains(name, "/") && !strings.Contains(name, "gpu") })
	for _, p := range mentioned {
		isMounted := slices.ContainsFunc(c.mounts, func(m mount) bool { return p == m.path || strings.HasPrefix(p, m.path+"/") })
		if c.privileged() != nil && !isMounted && !hasPlugin && !c.hasByRequest(p) {
			devices = append(devices, mount{hostPath: p, path: p})
		}
	}
	return devices
}

// hasByRequest reports whether a GPU's plugin gives the container a path already.
func (c container) hasByRequest(p string) bool {
	return strings.HasPrefix(p, "/dev/dri") && c.requests(func(name string) bool { return strings.Contains(name, "gpu") })
}

func (c container) requests(fits func(resource string) bool) bool {
	return slices.ContainsFunc(manifest.Entries(manifest.Field(c.resources, "limits")), func(pair []*yaml.Node) bool { return fits(pair[0].Value) })
}

// pathsIn returns the devices that some text names, each once.
func pathsIn(nodes ...*yaml.Node) []string {
	var paths []string
	for _, n := range nodes {
		if n == nil {
			continue
		}
		for _, found := range pathInText.FindAllStringSubmatch(n.Value, -1) {
			if p := path.Clean(found[1]); isDevice(p) {
				paths = append(paths, p)
			}
		}
		paths = append(paths, pathsIn(n.Content...)...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (c container) need(m mount, shipped Shipped) (need, error) {
	n := need{hostPath: m.hostPath}
	switch {
	case manifest.HasPlaceholder(m.hostPath + m.path):
		return n, fmt.Errorf("%s has a variable; put its value in", m.hostPath)
	case hostdev.IsGlob(m.hostPath):
		return n, fmt.Errorf("%s has wildcards, which mean nothing in a hostPath", m.hostPath)
	case storage.MatchString(m.hostPath):
		return n, fmt.Errorf("%s holds the node's data, which a Rule would offer to any pod", m.hostPath)
	case m.hostPath == "/dev/bus/usb" || m.hostPath == "/dev/bus":
		return c.onUSBBus(shipped)
	case strings.HasPrefix(m.hostPath, "/dev/bus/"):
		return n, fmt.Errorf("%s is another device after a replug; `hwrules adopt` writes a Rule that follows the device", m.hostPath)
	}
	target, err := hostdev.Resolve(m.hostPath)
	if err != nil {
		return n, err
	}
	if !target.IsSerialLink && target.Contents == nil && !hostdev.IsKernelName(m.hostPath) && !hostdev.IsStatic(m.hostPath) {
		return n, fmt.Errorf("%s is no known name of the kernel's, and a link of your own is not in sysfs; `hwrules adopt` writes a Rule for the device", m.hostPath)
	}
	if target.Doubt != "" {
		n.doubts = append(n.doubts, target.Doubt)
	}
	n.Offer, err = target.Offer(m.hostPath, m.path)
	// A read-only mount does not keep a privileged container from writing to a device.
	if n.ReadOnly = m.readOnly && c.privileged() == nil; m.readOnly && !n.ReadOnly {
		n.doubts = append(n.doubts, fmt.Sprintf("the container can write to %s in spite of readOnly, and so can the Rule's pods; add readOnly to the Rule if they only read", m.hostPath))
	}
	return n, err
}

// onUSBBus narrows the whole bus to the one kind of device that the container's program uses.
func (c container) onUSBBus(shipped Shipped) (need, error) {
	repository, _ := manifest.Image(c.node)
	for _, program := range usbPrograms {
		if program.image.MatchString(path.Base(repository)) {
			return need{
				hostPath: "/dev/bus/usb",
				Offer:    hostdev.Offer{Match: shipped(program.device), Expose: rule.Expose{Nodes: device.Values{"usb"}, Follow: true}},
				doubts:   []string{fmt.Sprintf("of all of /dev/bus/usb, this image is taken to need only the Device %s; check that against `hwrules devices`", program.device)},
			}, nil
		}
	}
	return need{}, errors.New("it mounts every USB device, and does not say which it uses; `hwrules adopt` writes a Rule for that one")
}
