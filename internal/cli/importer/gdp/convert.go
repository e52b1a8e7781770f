// Package gdp turns the configuration of squat/generic-device-plugin into what Rules expose, under the same resource names.
package gdp

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/device"
)

// Name is the plugin's name, and its image's.
const Name = "generic-device-plugin"

// Resource is what one of the plugin's devices becomes.
type Resource struct {
	At           diag.Position
	Domain, Name string
	NodeSelector *metav1.LabelSelector
	// Offers are alternatives, the preferred one first, because only one rule can serve a resource on a node.
	Offers []Offer
}

// Offer is an expose block that has its Devices' entries in place of their names.
type Offer struct {
	Match, Also []device.Match
	Shares      int
	Nodes       device.Values
	Path        string
	Follow      bool
}

// Convert returns the resources of every plugin that was added. domain, which may be empty, is for those that set none.
func (in *Inputs) Convert(domain string) ([]Resource, diag.List) {
	var resources []Resource
	plugins, notes := in.plugins()
	for _, p := range plugins {
		converted, more := p.convert(domain)
		resources = append(resources, converted...)
		notes = append(notes, more...)
	}
	return resources, notes
}

type converter struct {
	file string
	// fromFlags matters because the plugin reads numbers differently in a flag and in a config file.
	fromFlags bool
	notes     diag.List
}

func (c *converter) warnf(n *yaml.Node, format string, args ...any) {
	c.notes.Warnf(yamldoc.At(c.file, n), format, args...)
}

func (p plugin) convert(fallbackDomain string) ([]Resource, diag.List) {
	pod, at := p.pod()
	domain, notes := p.domain(fallbackDomain)
	selector, more := pod.selector()
	if notes = append(notes, more...); notes.HasErrors() {
		return nil, notes
	}
	file, nodes, fromFlags := p.devices()
	c := &converter{file, fromFlags, notes}
	var resources []Resource
	for _, n := range nodes {
		if r, ok := c.resource(n, domain); ok {
			r.NodeSelector = selector
			resources = append(resources, r)
		}
	}
	if len(resources) > 0 {
		c.notes.Warnf(at, "remove %s before you apply these Rules, since both serve the same resources, and then recreate the pods that use them", Name)
	}
	return resources, c.notes
}

func (c *converter) resource(n *yaml.Node, domain string) (Resource, bool) {
	if n.Kind != yaml.MappingNode {
		c.notes.Errorf(yamldoc.At(c.file, n), "this is not a device; expected a mapping with name and groups")
		return Resource{}, false
	}
	spec, n, ok := c.decode(n)
	r := Resource{At: yamldoc.At(c.file, n), Domain: domain, Name: strings.TrimSpace(spec.Name)}
	if !ok {
		return r, false
	}
	if validation.IsDNS1123Label(r.Name) != nil {
		c.notes.Errorf(r.At, "invalid device name %q; expected at most 63 lower-case letters, digits and -", r.Name)
		return r, false
	}
	for i, group := range spec.Groups {
		groupNode, first := field(n, "groups").Content[i], len(c.notes)
		offers, err := c.group(group, groupNode)
		if err != nil {
			// The group is left out, so drop the warnings about how it would have behaved.
			c.notes = c.notes[:first]
			c.warnf(groupNode, "this group of %q is left out: %v", r.Name, err)
		}
		for _, offer := range offers {
			r.Offers = merge(r.Offers, offer)
		}
	}
	if len(r.Offers) == 0 {
		c.notes.Errorf(r.At, "%s/%s is not imported: it has no group that can be converted", domain, r.Name)
	} else if len(r.Offers) > 1 {
		c.warnf(n, "%s/%s needs %d Rules, and only one can serve a resource on a node: a node with devices for several offers those of the first",
			domain, r.Name, len(r.Offers))
	}
	return r, len(r.Offers) > 0
}

// group returns an error that says why no Rule can stand for the group.
func (c *converter) group(group groupSpec, n *yaml.Node) (offers []Offer, err error) {
	switch {
	case group.Count < 0:
		return nil, errors.New("count is negative")
	case len(group.Paths) > 0 && len(group.USB) > 0:
		return nil, errors.New("it has both paths and usb, which the plugin refuses too")
	case len(group.USB) > 0:
		offers, err = c.usb(group.USB, field(n, "usb"))
	case len(group.Paths) > 0:
		offers, err = c.paths(group.Paths, field(n, "paths"))
	default:
		return nil, errors.New("it has neither paths nor usb")
	}
	if group.Count > ruleset.MaxShares {
		c.warnf(field(n, "count"), "count %d becomes %d, the most shares that a Rule takes", group.Count, ruleset.MaxShares)
	}
	if group.Count > 1 {
		for i := range offers {
			offers[i].Shares = min(group.Count, ruleset.MaxShares)
		}
	}
	return offers, err
}

// merge adds an offer's entries to an earlier offer that hands its devices over in the same way, if there is one.
func merge(offers []Offer, offer Offer) []Offer {
	i := slices.IndexFunc(offers, func(earlier Offer) bool {
		earlier.Match = offer.Match
		return reflect.DeepEqual(earlier, offer)
	})
	if i < 0 {
		return append(offers, offer)
	}
	offers[i].Match = union(offers[i].Match, offer.Match...)
	return offers
}

func union(entries []device.Match, more ...device.Match) []device.Match {
	for _, m := range more {
		if !slices.ContainsFunc(entries, func(other device.Match) bool { return reflect.DeepEqual(m, other) }) {
			entries = append(slices.Clip(entries), m)
		}
	}
	return entries
}
