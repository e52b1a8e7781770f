package source

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/config/devicedoc"
	"github.com/hwrules/hwrules/internal/config/nfdcustom"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/rules"
)

// catalog is every Device in use: shipped, the users', and those made from NFD's legacy rules.
type catalog struct {
	shipped   []*device.Device
	inputs    []*input
	nfdConfig *input

	users     map[string]definition
	conflicts []string
	set       *match.Set
	// specs has the Devices of set, by name.
	specs map[string]device.Spec
	// checked has the same Devices without their activeVFs, so that a card stays checked and counted once it is split.
	checked    *match.Set
	legacy     *match.Set
	legacyKeys map[string]bool
}

type definition struct {
	file   string
	device *device.Device
}

func newCatalog(cfg Config, log *slog.Logger) *catalog {
	fromPath := func(path string) func() ([]yamldoc.File, error) {
		return func() ([]yamldoc.File, error) { return readPath(path) }
	}
	c := &catalog{
		shipped: rules.Devices(),
		// NFD skipped an invalid rule, so a config that has always worked may contain one.
		nfdConfig: &input{read: fromPath(cfg.NFDConfig), parse: nfdcustom.LegacyDevices, log: log, acceptPartial: true},
	}
	for _, path := range cfg.DevicePaths {
		c.inputs = append(c.inputs, &input{read: fromPath(path), parse: devicedoc.Parse, log: log})
	}
	if cfg.DeviceText != "" {
		files := []yamldoc.File{environmentFile(cfg.DeviceText)}
		c.inputs = append(c.inputs, &input{read: func() ([]yamldoc.File, error) { return files, nil }, parse: devicedoc.Parse, log: log})
	}
	return c
}

const environmentName = "$HWRULES_DEVICES"

// environmentFile counts Devices that did not fit as an unreadable file, so that the labels which they gave are kept.
func environmentFile(text string) yamldoc.File {
	file := yamldoc.File{Name: environmentName, Data: []byte(text)}
	if text == protocol.DevicesTooLarge {
		file.Err = errors.New("your Devices are too large for an environment variable; run the source as its own DaemonSet, or add the sidecar with kustomize")
	}
	return file
}

func (c *catalog) all() []*input { return append(slices.Clone(c.inputs), c.nfdConfig) }

func (c *catalog) reload() error {
	changed := c.set == nil
	for _, in := range c.all() {
		if in.reload() {
			changed = true
		}
	}
	if !changed {
		return nil
	}
	c.users, c.conflicts = choose(definitions(c.inputs...), c.users)
	var users, legacy []*device.Device
	for _, name := range slices.Sorted(maps.Keys(c.users)) {
		users = append(users, c.users[name].device)
	}
	c.legacyKeys = map[string]bool{}
	for _, def := range definitions(c.nfdConfig) {
		legacy = append(legacy, def.device)
		for key := range def.device.Spec.Labels {
			c.legacyKeys[key] = true
		}
	}
	all := match.Override(c.shipped, users)
	c.specs = map[string]device.Spec{}
	var checked []*device.Device
	for _, d := range all {
		c.specs[d.Metadata.Name] = d.Spec
		checked = append(checked, &device.Device{Metadata: d.Metadata, Spec: match.IgnoringVFs(d.Spec)})
	}
	var err error
	if c.set, err = match.NewSet(all); err != nil {
		return err
	}
	if c.checked, err = match.NewSet(checked); err != nil {
		return err
	}
	c.legacy, err = match.NewSet(legacy)
	return err
}

func definitions(inputs ...*input) []definition {
	var all []definition
	for _, in := range inputs {
		for _, f := range in.files {
			for _, d := range f.devices {
				all = append(all, definition{f.Name, d})
			}
		}
	}
	return all
}

// choose picks one definition of each name: the current one if it is still offered, and otherwise the first.
func choose(offered []definition, current map[string]definition) (map[string]definition, []string) {
	same := func(a, b definition) bool { return b.device != nil && reflect.DeepEqual(a.device.Spec, b.device.Spec) }
	chosen := map[string]definition{}
	var conflicts []string
	for _, def := range offered {
		name := def.device.Metadata.Name
		first, taken := chosen[name]
		if taken && !same(def, first) {
			conflicts = append(conflicts, fmt.Sprintf("Device %s differs between %s and %s; remove one", name, first.file, def.file))
		}
		if !taken || same(def, current[name]) {
			chosen[name] = def
		}
	}
	return chosen, conflicts
}

// labels matches all the Devices. A legacy rule adds only the one label that NFD gave it,
// and does not replace a Device of the same name.
func (c *catalog) labels(machine sysfs.Result, nodeName string) map[string]string {
	labels := c.set.Labels(machine, nodeName)
	for key, value := range c.legacy.Labels(machine, nodeName) {
		if c.legacyKeys[key] {
			labels[key] = value
		}
	}
	return labels
}

// maxDigests is how many fit a label.
const maxDigests = 7

// digests returns the value of label.ScannedWith. The controller's file may be among others, and has one of these names.
func (c *catalog) digests() string {
	var digests []string
	for _, in := range c.inputs {
		for _, f := range in.files {
			isControllers := slices.Contains([]string{environmentName, protocol.DevicesFile, protocol.LargeDevicesFile}, filepath.Base(f.Name))
			if isControllers && f.problem == "" && len(f.devices) > 0 && len(digests) < maxDigests {
				digests = append(digests, protocol.DevicesDigest(f.Data))
			}
		}
	}
	return strings.Join(digests, ".")
}

func (c *catalog) incomplete() bool { return slices.ContainsFunc(c.all(), (*input).incomplete) }

func (c *catalog) errors() []string {
	problems := slices.Clone(c.conflicts)
	for _, in := range c.all() {
		problems = append(problems, in.errors()...)
	}
	return problems
}
