// Package tracker keeps a resource's inventory, its nodes on the host and its rule's report in step with the devices.
// The device plugin and the DRA driver both serve from it.
package tracker

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/settings"
	"github.com/hwrules/hwrules/internal/node/expose"
	"github.com/hwrules/hwrules/internal/node/expose/devdir"
	"github.com/hwrules/hwrules/internal/node/health"
	"github.com/hwrules/hwrules/internal/node/podresources"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/node/reportdir"
)

// minScanGap keeps a scan that is overdue from being tried in a tight loop.
const minScanGap = 50 * time.Millisecond

// Options says where a tracker runs.
type Options struct {
	// Sys is the host's sysfs.
	Sys string
	// Dev is where the nodes for containers are kept.
	Dev  devdir.Dir
	Node string
	// Rescan is the longest time between two scans. Events, which may be nil, bring one forward.
	Rescan time.Duration
	Events <-chan struct{}
	// ScanTimeout is how long Fresh waits for a scan. The kubelet may admit no other pod meanwhile.
	ScanTimeout time.Duration
	// PodResources is the kubelet's socket for that API.
	PodResources string
	// ReportsDir is where the rule's report goes, or "" for nowhere.
	ReportsDir string
	BootID     string
	// SpecUnreadSince, if set, gives that field of the report.
	SpecUnreadSince func() time.Time
}

// Tracker follows the devices of one resource.
type Tracker struct {
	Resource *expose.Resource
	spec     protocol.Spec
	options  Options

	// Only Run scans. A request carries a channel, which is closed after the next scan.
	scanner, settingsScanner sysfs.Scanner
	scanRequests             chan chan struct{}
	holdings                 expose.Holdings
	retired                  []*expose.Resource
	takers                   takers
	reporter                 reporter

	mutex     sync.Mutex
	inventory expose.Inventory
	// changed is closed when inventory is replaced by one that differs.
	changed chan struct{}
}

// New returns the tracker for a spec's expose block, with the devices' nodes made.
func New(spec protocol.Spec, o Options) (*Tracker, error) {
	resource, err := expose.New(spec)
	if err != nil {
		return nil, err
	}
	t := &Tracker{
		Resource: resource, spec: spec, options: o,
		scanner: sysfs.Scanner{Root: o.Sys}, settingsScanner: sysfs.Scanner{Root: o.Sys},
		scanRequests: make(chan chan struct{}), changed: make(chan struct{}),
		retired: resource.Retired(o.Dev.Records()), takers: takers{dir: o.ReportsDir},
	}
	if o.ReportsDir != "" {
		t.reporter.writer = reportdir.NewWriter(o.ReportsDir, spec.Rule)
	}
	return t, t.rescan(context.Background(), false)
}

// Run scans until the context ends. It leaves the nodes as they are, because running containers use them.
func (t *Tracker) Run(ctx context.Context) {
	defer t.reporter.close()
	faultsChanged := watchHealth(ctx, t.options.ReportsDir)
	libusbClaimed := t.watchLibusbClaims(ctx)
	for {
		var scanned chan struct{}
		afterEvent := false
		select {
		case <-ctx.Done():
			return
		case scanned = <-t.scanRequests:
		case <-t.options.Events:
			afterEvent = true
		case <-faultsChanged:
			afterEvent = true
		case <-libusbClaimed:
		case <-time.After(t.untilNextScan()):
		}
		if err := t.rescan(ctx, afterEvent); err != nil {
			slog.Warn("keeping the last devices", "error", err)
		}
		if scanned != nil {
			close(scanned)
		}
	}
}

func (t *Tracker) untilNextScan() time.Duration {
	inventory, _ := t.Current()
	// A moment that has passed is that of an inventory which failing scans have left in place.
	if left := time.Until(inventory.NextScan()); left > -t.options.Rescan {
		return min(max(left, minScanGap), t.options.Rescan)
	}
	return t.options.Rescan
}

// Current returns the last inventory, and a channel that is closed when that is outdated.
func (t *Tracker) Current() (expose.Inventory, <-chan struct{}) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.inventory, t.changed
}

// Fresh scans again before a container gets a device, because a replugged one may have other nodes.
func (t *Tracker) Fresh() expose.Inventory {
	if !t.awaitScan() {
		// A pod that a device plugin refuses fails for good, and the last nodes are most likely still right.
		slog.Warn("going by the last devices, because reading sysfs has blocked")
	}
	inventory, _ := t.Current()
	return inventory
}

// awaitScan waits for a scan that begins after this call, and reports whether that ended in time.
func (t *Tracker) awaitScan() bool {
	deadline, scanned := time.After(t.options.ScanTimeout), make(chan struct{})
	select {
	case t.scanRequests <- scanned:
	case <-deadline:
		return false
	}
	select {
	case <-scanned:
		return true
	case <-deadline:
		return false
	}
}

// rescan asks the kubelet after the scan, so that whoever held a device that has just left is known.
// After an event it first updates the nodes without asking, since a program may be looking for its device at that moment.
func (t *Tracker) rescan(ctx context.Context, afterEvent bool) error {
	machine, err := t.scan(t.Resource)
	if err != nil {
		return err
	}
	// This comes second, so that it sees each device that the scan has.
	if machine.UnmetSettings, err = settings.FindUnmet(&t.settingsScanner, t.spec, t.options.Node); err != nil {
		return err
	}
	t.takers.forgetDeleted(machine.HasDeviceOf, machine.Now)
	if afterEvent {
		if err := t.update(machine); err != nil {
			return err
		}
	}
	machine.Holdings = t.askKubelet(ctx)
	if !afterEvent || !slices.Equal(machine.Holdings.All, t.holdings.All) {
		err = t.update(machine)
	}
	t.holdings = expose.Holdings{All: machine.Holdings.All, Err: machine.Holdings.Err}
	if err != nil {
		return err
	}
	t.report(t.updateRetired(machine.Holdings))
	return nil
}

// scan fills in the holdings as they were last known.
func (t *Tracker) scan(resource *expose.Resource) (expose.Machine, error) {
	machine, err := resource.Scan(&t.scanner, t.options.Node, t.takers.resources()...)
	machine.Now, machine.Holdings = time.Now().UTC().Truncate(time.Millisecond), t.holdings
	if t.options.ReportsDir != "" {
		machine.Health = health.FindingsOf(reportdir.Health(t.options.ReportsDir, t.options.BootID))
	}
	return machine, err
}

func (t *Tracker) askKubelet(ctx context.Context) expose.Holdings {
	all, err := podresources.List(ctx, t.options.PodResources, t.options.Node)
	if err != nil {
		return expose.Holdings{All: t.holdings.All, Err: err}
	}
	return expose.Holdings{All: all, Current: true}
}

// update writes the nodes before it publishes the inventory, so that a usable device always has them.
func (t *Tracker) update(machine expose.Machine) error {
	inventory, err := t.options.Dev.Update(t.Resource, machine)
	if err != nil {
		return fmt.Errorf("keeping the nodes of %s: %w", t.Resource.Resource, err)
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	former := t.inventory
	t.inventory = inventory
	if former.SameAs(inventory) {
		return nil
	}
	for _, d := range inventory.Devices {
		if before := former.Device(d.ID); d.ID != before.ID || d.Withheld != before.Withheld || !reflect.DeepEqual(d.Nodes, before.Nodes) {
			logDevice(d)
		}
	}
	close(t.changed)
	t.changed = make(chan struct{})
	return nil
}

// updateRetired keeps the nodes of the rule's former resources for as long as pods hold those, and returns their devices.
func (t *Tracker) updateRetired(holdings expose.Holdings) []protocol.ServedDevice {
	t.retired = slices.DeleteFunc(t.retired, func(r *expose.Resource) bool { return holdings.Current && !holdings.HasResource(r.Resource) })
	var served []protocol.ServedDevice
	for _, resource := range t.retired {
		machine, err := t.scan(resource)
		machine.Holdings = holdings
		var inventory expose.Inventory
		if err == nil {
			inventory, err = t.options.Dev.Update(resource, machine)
		}
		if err != nil {
			slog.Warn("keeping the last devices", "resource", resource.Resource, "error", err)
		}
		served = append(served, resource.Report(inventory, false)...)
	}
	return served
}

func logDevice(d expose.Device) {
	if d.Err != nil {
		slog.Error("the device cannot be served", "id", d.ID, "error", d.Err)
		return
	}
	var paths []string
	for _, node := range d.Nodes {
		paths = append(paths, node.Path)
	}
	slog.Info("device", "id", d.ID, "nodes", paths, "withheld", d.Withheld)
}
