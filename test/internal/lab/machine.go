package lab

import (
	"errors"
	"os"
	"syscall"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
)

// Machine is a node's devices, as a sample sysfs tree, with the two programs that turn them into labels.
type Machine struct {
	Source *Process
	Worker *Worker
	// DevicesDir stands in for the source's mount of the ConfigMap hwrules-devices.
	DevicesDir string

	tree *sysfstest.Tree
}

// StartMachine runs nfd-worker and hwrules-source for a node, after StartNFDMaster.
func (c *Cluster) StartMachine(node string, sourceArgs ...string) (*Machine, error) {
	binary, err := Binary("hwrules-source")
	if err != nil {
		return nil, err
	}
	m := &Machine{DevicesDir: c.Path("nodes", node, "devices")}
	if err := os.MkdirAll(m.DevicesDir, 0o755); err != nil {
		return nil, err
	}
	if m.tree, err = sysfstest.New(c.Path("nodes", node, "sys")); err != nil {
		return nil, err
	}
	if m.Worker, err = c.StartNFDWorker(node); err != nil {
		return nil, err
	}
	address := Loopback(FreePort())
	args := []string{"--sysfs", m.tree.Root, "--features-dir", m.Worker.FeaturesDir, "--devices", m.DevicesDir, "--health-addr", address}
	m.Source, err = c.Run(Command{
		Name:  "hwrules-source@" + node,
		Path:  binary,
		Args:  append(args, sourceArgs...),
		Env:   []string{"NODE_NAME=" + node},
		Ready: HTTPReady("http://" + address + "/readyz"),
	})
	return m, err
}

// Sysfs is the root of its tree.
func (m *Machine) Sysfs() string { return m.tree.Root }

// Plug adds a device. SIGHUP stands in for the kernel's uevent.
func (m *Machine) Plug(device sysfs.Device) error {
	return errors.Join(m.tree.Plug(device), m.Source.Signal(syscall.SIGHUP))
}

// Unplug removes a device.
func (m *Machine) Unplug(device sysfs.Device) error {
	return errors.Join(m.tree.Unplug(device), m.Source.Signal(syscall.SIGHUP))
}
