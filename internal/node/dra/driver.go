// Package dra offers a rule's devices to pods through Dynamic Resource Allocation. It publishes them in ResourceSlices,
// and describes their nodes to the container runtime in a CDI spec. Start reading at Driver.Run.
package dra

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/internal/node/expose/tracker"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// specCheckPeriod is how soon a CDI spec that someone has removed is written again.
const specCheckPeriod = 2 * time.Second

// Options says where a driver runs.
type Options struct {
	tracker.Options
	Client kubernetes.Interface
	// KubeletRoot is the kubelet's --root-dir, and CDIDir where the runtime looks for specs.
	KubeletRoot, CDIDir string
	PodUID              string
	// Patience is how long the API server may take to answer at the start, and the kubelet to register the driver.
	Patience time.Duration
	// Registered is called once the kubelet has.
	Registered func() error
}

// Driver serves one rule. It keeps no account of allocations, which are the scheduler's.
type Driver struct {
	options       Options
	rule          string
	ownAttributes []string
	devices       *tracker.Tracker
	specs         *specDir
	// fatal carries the first error that the library finds in the background, and that will not pass.
	fatal chan error

	// mutex orders the writes of the rule's spec, and guards written.
	mutex   sync.Mutex
	written *[]cdispec.Device
}

// New returns the driver for a spec's expose block, with the devices' nodes made.
func New(spec protocol.Spec, o Options) (*Driver, error) {
	d := &Driver{
		options: o, rule: spec.Rule, ownAttributes: ownAttributes(spec.Devices[spec.Expose.Device]),
		specs: newSpecDir(o.CDIDir), fatal: make(chan error, 1),
	}
	o.SpecUnreadSince = d.SpecUnreadSince
	var err error
	if d.devices, err = tracker.New(spec, o.Options); err != nil {
		d.specs.close()
		return nil, err
	}
	return d, nil
}

func (d *Driver) name() string { return protocol.DRADriver(d.rule) }

// Run serves until the context ends. It leaves the nodes and the CDI spec, because containers may restart while no driver runs.
func (d *Driver) Run(ctx context.Context) error {
	defer d.specs.close()
	group, serving := errgroup.WithContext(ctx)
	group.Go(func() error {
		d.devices.Run(serving)
		return nil
	})
	// This needs no API server, so running containers follow their devices without one.
	group.Go(func() error { return d.keepSpec(serving) })
	group.Go(func() error { return d.serve(serving) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return d.withdrawSlices(context.WithoutCancel(ctx))
}

func (d *Driver) keepSpec(ctx context.Context) error {
	for {
		_, changed, err := d.syncSpec()
		if err != nil {
			return err
		}
		select {
		case <-changed:
		case <-time.After(specCheckPeriod):
		case <-ctx.Done():
			return nil
		}
	}
}

// syncSpec writes the rule's CDI spec for the tracker's current inventory, restores any spec that has gone, and returns what the tracker did.
func (d *Driver) syncSpec() (expose.Inventory, <-chan struct{}, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	inventory, changed := d.devices.Current()
	devices := cdiDevices(d.rule, d.devices.Resource, inventory)
	var err error
	// Even without devices, the first time there may be the spec of an earlier pod to remove.
	if d.written == nil || !reflect.DeepEqual(devices, *d.written) {
		err = d.specs.put(d.rule, devices)
	}
	if err := errors.Join(err, d.specs.restore()); err != nil {
		return inventory, changed, fmt.Errorf("writing the CDI spec in %s: %w", d.options.CDIDir, err)
	}
	d.written = &devices
	return inventory, changed, nil
}

// SpecUnreadSince returns when the rule's present CDI spec was written, if no process has opened any spec of this driver.
// It is zero otherwise, and when that cannot be known. A runtime with CDI must read the spec to create a container with one of
// its devices. So if such a container was created after that time, and before this call, it runs without its device.
func (d *Driver) SpecUnreadSince() time.Time { return d.specs.unreadSince(d.specs.pathOf(d.rule)) }

// serve publishes no device before the kubelet has registered the driver, since no pod could be given one.
func (d *Driver) serve(ctx context.Context) error {
	if err := d.checkRights(ctx); err != nil {
		return err
	}
	helper, err := d.register(ctx)
	if err != nil {
		return err
	}
	defer helper.Stop()
	if err := d.options.Registered(); err != nil {
		return err
	}
	return d.publish(ctx)
}

// HandleError is called by the library. It ends the driver, so that the rule's status shows the error, unless trying again may help.
func (d *Driver) HandleError(_ context.Context, err error, message string) {
	if errors.Is(err, kubeletplugin.ErrRecoverable) && !refused(err) {
		slog.Warn(message, "error", err)
		return
	}
	d.fail(fmt.Errorf("%s: %w", message, err))
}

func (d *Driver) fail(err error) {
	select {
	case d.fatal <- err:
	default:
	}
}

// WatchHealthStatus is never called: a device that cannot be used leaves its slice instead.
func (*Driver) WatchHealthStatus(context.Context, chan<- kubeletplugin.DeviceHealthReport) error {
	return kubeletplugin.ErrHealthNotSupported
}
