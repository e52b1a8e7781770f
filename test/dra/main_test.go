// Package dra_test runs the DRA driver on sysfs trees, against a real API server and scheduler, with the chart's rights.
package dra_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/dra"
	"github.com/hwrules/hwrules/internal/node/expose/devdir"
	"github.com/hwrules/hwrules/internal/node/expose/tracker"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	patience  = 2 * time.Minute
	namespace = "hwrules"
	vendor    = "1cf1"
)

func TestMain(m *testing.M) { lab.Main(m) }

// node is a Node object and a sysfs tree, on which one rule's driver can run. Its methods end the test on an error.
type node struct {
	*lab.Cluster
	t       *testing.T
	name    string
	tree    *sysfstest.Tree
	spec    protocol.Spec
	options dra.Options
	account *lab.Identity
	// running is the driver that was started last.
	running *dra.Driver
}

var (
	installOnce sync.Once
	installErr  error
	serial      atomic.Int32
)

// newNode exposes a Device that matches the vendor on both buses. The entry for USB has attributes.
func newNode(t *testing.T, ruleName string, expose rule.Expose, devices ...sysfs.Device) *node {
	n := &node{Cluster: lab.Shared(t), t: t, name: fmt.Sprint("node-", serial.Add(1))}
	installOnce.Do(func() { installErr = n.InstallDRA(context.Background(), namespace) })
	n.check(errors.Join(installErr, n.AddNode(t.Context(), n.name, nil)))

	expose.Device, expose.Via = "d", rule.ViaDRA
	n.spec = render.ExposeSpec(&revision.Revision{Content: revision.Content{Rule: ruleName, Expose: &expose}}, map[string]device.Spec{"d": {Match: []device.Match{
		{USB: &device.USB{Vendor: device.Values{vendor}}, Attributes: map[string]string{"radio-type": "ember", "5ghz": "no", "vendor": "gives-way"}},
		{PCI: &device.PCI{Vendor: device.Values{vendor}}},
	}}})
	n.check(ignoreExisting(n.Client.ResourceV1().DeviceClasses().Create(t.Context(), render.DeviceClass(ruleName, &expose), metav1.CreateOptions{})))

	var err error
	n.tree, err = sysfstest.New(t.TempDir(), devices...)
	n.check(err)
	n.account, err = n.ServiceAccountOn(t.Context(), n.name, namespace, render.DRAServiceAccount)
	n.check(err)
	// t.TempDir's path can be too long for a socket.
	root, err := os.MkdirTemp("", "kubelet")
	n.check(errors.Join(err, os.MkdirAll(protocol.RegistryDir(root), 0o755), os.MkdirAll(protocol.DRADataDir(root, ruleName), 0o755)))
	t.Cleanup(func() { lab.Check(t, os.RemoveAll(root)) })
	n.options = dra.Options{
		Options: tracker.Options{
			Sys: n.tree.Root, Node: n.name, Rescan: 100 * time.Millisecond, ScanTimeout: patience,
			// Plain files stand for nodes, which only root could make.
			Dev: devdir.Dir{Path: t.TempDir(), Mknod: func(path string, _ uint32, _ int) error { return os.WriteFile(path, nil, 0o600) }},
		},
		Client: n.account.Client, KubeletRoot: root, CDIDir: filepath.Join(root, "cdi"), Patience: patience, Registered: func() error { return nil },
	}
	return n
}

// start runs a new pod's driver, and registers it as the kubelet would.
func (n *node) start() (k *kubelet, stop func()) {
	n.t.Helper()
	n.options.PodUID = fmt.Sprintf("%08d-rest-of-the-uid", serial.Add(1))
	driver, err := dra.New(n.spec, n.options)
	n.check(err)
	n.running = driver
	known := n.registrationSockets()
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- driver.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		n.check(<-ended)
	})
	n.t.Cleanup(stop)
	return n.register(known), stop
}

func (n *node) check(err error) {
	n.t.Helper()
	lab.Check(n.t, err)
}

func (n *node) expect(what string, got, want any) {
	n.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		n.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (n *node) slices() []resourcev1.ResourceSlice {
	n.t.Helper()
	list, err := n.Client.ResourceV1().ResourceSlices().List(context.Background(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.name})
	n.check(err)
	return list.Items
}

// awaitDevices waits until the node's pool is whole, and has so many devices.
func (n *node) awaitDevices(count int) (devices []resourcev1.Device) {
	n.t.Helper()
	lab.Eventually(n.t, patience, func() error {
		devices = nil
		all := n.slices()
		for _, slice := range all {
			if pool := slice.Spec.Pool; pool != all[0].Spec.Pool || int(pool.ResourceSliceCount) != len(all) {
				return fmt.Errorf("the pool of slice %s is %+v, among %d slices", slice.Name, pool, len(all))
			}
			devices = append(devices, slice.Spec.Devices...)
		}
		if len(devices) != count {
			return fmt.Errorf("%d devices are published, want %d", len(devices), count)
		}
		return nil
	})
	return devices
}

func stick(port, serial string, tty uint32) sysfs.Device {
	d := sysfstest.USB(port, vendor, "0030")
	d.Serial, d.Class, d.Interfaces = serial, "02", []sysfs.Interface{{Class: "02", Driver: "cdc_acm"}}
	d.Nodes = []sysfs.Node{{Subsystem: "tty", Path: fmt.Sprint("/dev/ttyACM", tty), Number: sysfs.Number{Major: 166, Minor: tty}}}
	return d
}

// card is the i-th accelerator of a machine.
func card(address string, i int) sysfs.Device {
	d := sysfstest.PCI(address, vendor, "2864", "120000")
	d.Driver = "npu"
	d.Nodes = []sysfs.Node{{Subsystem: "accel", Path: fmt.Sprint("/dev/accel/accel", i), Number: sysfs.Number{Major: 261, Minor: uint32(i)}}}
	return d
}
