package plugin

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/hwrules/hwrules/internal/host"
	"github.com/hwrules/hwrules/internal/match"
	"github.com/hwrules/hwrules/internal/sysfs"
)

// Options says where a plugin runs.
type Options struct {
	// Sys is the host's sysfs, and Dir the kubelet's device-plugins directory.
	Sys, Dir string
	Node     string
	// Rescan is the longest time between two scans. Events, which may be nil, bring one forward.
	Rescan time.Duration
	Events <-chan struct{}
	// Retry is the time before registering again.
	Retry time.Duration
}

// Plugin serves one resource. It keeps no account of allocations, which are the kubelet's.
type Plugin struct {
	options Options
	expose  host.Expose
	matcher *match.Matcher

	mutex   sync.Mutex
	devices inventory
	// changed is closed when the units differ from those of devices.
	changed chan struct{}
}

// New returns the plugin for a spec's expose block.
func New(spec host.Spec, o Options) (*Plugin, error) {
	if spec.Expose == nil {
		return nil, errors.New("the rule exposes nothing")
	}
	matcher, err := spec.Matcher(spec.Expose.Device)
	if err != nil {
		return nil, err
	}
	return &Plugin{options: o, expose: *spec.Expose, matcher: matcher, changed: make(chan struct{})}, nil
}

// Run serves until the context ends.
func (p *Plugin) Run(ctx context.Context) {
	p.rescan()
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { p.stayRegistered(ctx) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.options.Events:
		case <-time.After(p.options.Rescan):
		}
		p.rescan()
	}
}

// rescan keeps the devices as they were when a scan fails.
func (p *Plugin) rescan() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	result := sysfs.Scan(p.options.Sys)
	if err := result.Err(); err != nil {
		slog.Warn("keeping the last devices", "error", err)
		return
	}
	before := p.devices
	p.devices = before.update(p.matcher.Devices(result.Devices, p.options.Node), p.expose.Nodes)
	if !sameUnits(before, p.devices) {
		for _, id := range p.devices.ids() {
			slog.Info("device", "id", id, "nodes", p.devices[id].nodes)
		}
		close(p.changed)
		p.changed = make(chan struct{})
	}
}

func (p *Plugin) current() (inventory, <-chan struct{}) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.devices, p.changed
}
