// Package localnode makes up the Node that this machine, or a recorded one, would be.
package localnode

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/health"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
)

// SysfsMount also accepts the folder that a recorded tree was unpacked in.
func SysfsMount(dir string) string {
	if _, err := os.Stat(filepath.Join(dir, "sys", "bus")); err == nil {
		return filepath.Join(dir, "sys")
	}
	return dir
}

// scanLabels returns the labels that the source would publish for a tree.
func scanLabels(sysfsRoot string, devices []*device.Device, nodeName string) (map[string]string, error) {
	set, err := match.NewSet(devices)
	if err != nil {
		return nil, fmt.Errorf("scanning %s: %w", sysfsRoot, err)
	}
	machine := sysfs.Scan(SysfsMount(sysfsRoot), set.DevPaths()...)
	for _, bus := range sysfs.Buses {
		if err := machine.Errors[bus]; err != nil {
			return nil, err
		}
	}
	return MachineLabels(machine, set, nodeName), nil
}

func MachineLabels(machine sysfs.Result, set *match.Set, nodeName string) map[string]string {
	labels := set.Labels(machine, nodeName)
	if len(machine.Errors) == 0 {
		labels[label.Scanned] = "true"
	}
	return labels
}

// New is the node that this machine would be, with the devices of a sysfs tree.
func New(sysfsRoot, name string, set *ruleset.Set) (*corev1.Node, error) {
	labels, err := scanLabels(sysfsRoot, set.AllDevices(), name)
	if err != nil {
		return nil, err
	}
	labels[corev1.LabelHostname], labels[corev1.LabelArchStable], labels[corev1.LabelOSStable] = name, runtime.GOARCH, runtime.GOOS
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease") // Other systems have no such file, and get an empty kernel version.
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KernelVersion: strings.TrimSpace(string(kernel)), Architecture: runtime.GOARCH}},
	}, nil
}

func HostName() string {
	name, _ := os.Hostname() // A machine without one still gets a plan.
	return cmp.Or(strings.ToLower(name), "localhost")
}

// Health runs the checks on a tree's devices, once.
func Health(root, name string, documents *ruleset.Set) (health.Findings, error) {
	set, err := match.NewSet(documents.AllDevices())
	if err != nil {
		return nil, err
	}
	machine := sysfs.Scan(SysfsMount(root), set.DevPaths()...)
	return health.CheckOnce(health.Subjects(machine.Devices, set.Names(machine, name), documents.Devices)), nil
}
