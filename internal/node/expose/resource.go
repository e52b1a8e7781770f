// Package expose decides what a rule's expose block offers on a node, and what a container gets of it.
//
// A container is never given a file of the host's /dev. It is given files under /dev/hwrules, which stand for the same
// devices, which any user can open, and which are rewritten when a device comes back under another number.
// This package only reads sysfs. Package devdir writes those files, package tracker does so again whenever devices change,
// and packages deviceplugin and dra talk to the kubelet.
package expose

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/health"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// Resource is a compiled expose block.
type Resource struct {
	protocol.Expose
	device       *match.Matcher
	also, except []*match.Matcher
	// spec has only what the resource is compiled from.
	spec protocol.Spec
	// retired says that the rule now offers another resource.
	retired bool
}

// New compiles a spec's expose block.
func New(spec protocol.Spec) (*Resource, error) {
	if spec.Expose == nil {
		return nil, errors.New("the rule exposes nothing")
	}
	device, deviceErr := spec.Matcher(spec.Expose.Device)
	also, alsoErr := matchersOf(spec, spec.Expose.Also)
	except, exceptErr := matchersOf(spec, spec.Expose.Except)
	if err := errors.Join(deviceErr, alsoErr, exceptErr); err != nil {
		return nil, err
	}
	return &Resource{
		Expose: *spec.Expose, device: device, also: also, except: except,
		spec: protocol.Spec{Rule: spec.Rule, Expose: spec.Expose, Devices: spec.Devices},
	}, nil
}

// Rule names the rule that offers the resource.
func (r *Resource) Rule() string { return r.spec.Rule }

// Spec returns what the resource is compiled from.
func (r *Resource) Spec() protocol.Spec { return r.spec }

// KeepsSeniority reports whether the resource has a Seniority to store.
func (r *Resource) KeepsSeniority() bool { return r.Distinct && !r.retired }

func matchersOf(spec protocol.Spec, names []string) ([]*match.Matcher, error) {
	var matchers []*match.Matcher
	for _, name := range names {
		matcher, err := spec.Matcher(name)
		if err != nil {
			return nil, err
		}
		matchers = append(matchers, matcher)
	}
	return matchers, nil
}

// Machine is what one scan found for a resource.
type Machine struct {
	// Devices are those that the resource serves, and Also those that come with each. Both have all their nodes.
	Devices, Also []match.Found
	// NumbersInUse holds the numbers of every character device of the machine.
	NumbersInUse map[sysfs.Number]bool
	// All holds every device of the buses that were scanned, without its nodes.
	All        []sysfs.Device
	ScannedUSB bool
	// Scan leaves these four to its caller. UnmetSettings says, by a device's directory, which of the rule's settings it lacks.
	Health        health.Findings
	UnmetSettings map[string]string
	Now           time.Time
	Holdings      Holdings

	root  string
	taken []takenDevice
	// steadyNumbers and steadyBlockNumbers were in use both before and after the scan, so it has seen whose they are.
	steadyNumbers, steadyBlockNumbers map[sysfs.Number]bool
}

func (m Machine) inUseThroughout(node PastNode) bool {
	if node.isBlock() {
		return m.steadyBlockNumbers[node.Number]
	}
	return m.steadyNumbers[node.Number]
}

// hasInItsPort reports whether a device from before is still where it was, whether or not the resource serves it.
func (m Machine) hasInItsPort(before Identity) bool {
	return slices.ContainsFunc(m.All, func(d sysfs.Device) bool { return isUnmoved(identityOf(d), before) })
}

// sysPathOf returns a device's directory as a container finds it.
func (m Machine) sysPathOf(d sysfs.Device) string {
	return path.Join("/sys", strings.TrimPrefix(d.Path, path.Clean(m.root)))
}

// Scan reads only the part of sysfs that the resource needs, so that a device that comes back is served quickly.
// others may be any of the node's resources. It looks at those that take devices over.
func (r *Resource) Scan(scanner *sysfs.Scanner, nodeName string, others ...*Resource) (Machine, error) {
	takers, matchers := r.takersAmong(others), slices.Concat([]*match.Matcher{r.device}, r.also, r.except)
	for _, taker := range takers {
		matchers = slices.Concat(matchers, []*match.Matcher{taker.device}, taker.except)
	}
	scope := match.Scope(matchers...)
	if slices.Contains(scope.Buses, sysfs.PCI) {
		scope.DevPaths = append(scope.DevPaths, vfioDir+"*")
	}
	steadyNumbers, steadyBlockNumbers := scanner.NumbersInUse(), scanner.BlockNumbersInUse()
	result := scanner.Scan(scope)
	if err := result.Err(); err != nil {
		return Machine{}, err
	}
	find := finder{scanner, result.Devices, nodeName}
	machine := Machine{
		Devices: find.devicesOf(r), Also: find.matches(r.also...), All: result.Devices, ScannedUSB: slices.Contains(scope.Buses, sysfs.USB),
		taken: find.takenBy(takers), root: scanner.Root,
	}
	machine.NumbersInUse = scanner.NumbersInUse()
	machine.steadyNumbers, machine.steadyBlockNumbers = inBoth(steadyNumbers, machine.NumbersInUse), inBoth(steadyBlockNumbers, scanner.BlockNumbersInUse())
	return machine, nil
}

// inBoth modifies a.
func inBoth(a, b map[sysfs.Number]bool) map[sysfs.Number]bool {
	maps.DeleteFunc(a, func(number sysfs.Number, _ bool) bool { return !b[number] })
	return a
}
