// Package gdp turns the configuration of squat/generic-device-plugin into what Rules expose, under the same resource names.
package gdp

import (
	"errors"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hwrules/hwrules/internal/cli/importer/hostdev"
	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// Name is the plugin's name, and its image's.
const Name = "generic-device-plugin"

// Resource is what one of the plugin's devices becomes.
type Resource struct {
	At           diag.Position
	Domain, Name string
	NodeSelector *metav1.LabelSelector
	// Offers are alternatives, the preferred one first, because only one rule can serve a resource on a node.
	Offers []hostdev.Offer
}

// Convert returns the resources of every plugin that was added. domain, which may be empty, is for those that set none.
func (in *Inputs) Convert(domain string) ([]Resource, report.Log) {
	var resources []Resource
	anchors := everywhere
	plugins, notes := in.plugins()
	for _, p := range plugins {
		converted, more := p.convert(domain, &anchors)
		resources = append(resources, converted...)
		notes.Add(more)
	}
	return resources, notes
}

type converter struct {
	file string
	// fromFlags matters because the plugin reads numbers differently in a flag and in a config file.
	fromFlags bool
	// anchors are those that no group has taken yet.
	anchors *[]string
	notes   report.Log
}

func (c *converter) warnf(n *yaml.Node, format string, args ...any) {
	c.notes.Warnf(yamldoc.At(c.file, n), format, args...)
}

func (c *converter) leavef(n *yaml.Node, what, format string, args ...any) {
	c.notes.Leavef(yamldoc.At(c.file, n), what, format, args...)
}

func (p plugin) convert(fallbackDomain string, anchors *[]string) ([]Resource, report.Log) {
	pod, at := p.pod()
	domain, diags := p.domain(fallbackDomain)
	selector, notes := pod.placement.Selector(pod.file)
	if notes.Note(diags); notes.HasErrors() {
		return nil, notes
	}
	file, nodes, fromFlags := p.devices()
	c := &converter{file, fromFlags, anchors, notes}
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
	var units []unit
	for i, group := range spec.Groups {
		groupNode, before := manifest.Field(n, "groups").Content[i], c.notes
		more, err := c.group(group, groupNode, len(spec.Groups) > 1)
		if err != nil {
			// The group is left out, so drop the warnings about how it would have behaved.
			c.notes = before
			c.leavef(groupNode, "a group of "+r.Name, "%v", err)
		}
		for _, u := range more {
			units = merge(units, u)
		}
	}
	for _, u := range units {
		r.Offers = append(r.Offers, u.offer())
		if a, b, found := u.leadsOnOneCard(); found {
			c.leavef(n, "separate units for "+a+" and "+b, "a sound card or a tuner is one unit, so a pod gets both; give each a resource of its own")
		}
	}
	if len(r.Offers) == 0 {
		c.notes.Errorf(r.At, "%s/%s is not imported: it has no group that can be converted", domain, r.Name)
	} else if len(r.Offers) > 1 {
		c.leavef(n, "all groups of "+r.Name+" on one node", "they need %d Rules, and a node with devices for several offers those of the first", len(r.Offers))
	}
	return r, len(r.Offers) > 0
}

// group returns an error that says why no Rule can stand for the group.
func (c *converter) group(group groupSpec, n *yaml.Node, oneOfSeveral bool) (units []unit, err error) {
	switch {
	case group.Count < 0:
		return nil, errors.New("count is negative")
	case len(group.Paths) > 0 && len(group.USB) > 0:
		return nil, errors.New("it has both paths and usb, which the plugin refuses too")
	case len(group.USB) > 0:
		units, err = c.usb(group.USB, manifest.Field(n, "usb"))
	case len(group.Paths) > 0:
		units, err = c.paths(group.Paths, manifest.Field(n, "paths"), oneOfSeveral)
	default:
		return nil, errors.New("it has neither paths nor usb")
	}
	if group.Count > ruleset.MaxShares {
		c.leavef(manifest.Field(n, "count"), fmt.Sprint("count ", group.Count), "it becomes %d, the most shares that a Rule takes", ruleset.MaxShares)
	}
	if group.Count > 1 {
		for i := range units {
			units[i].Shares = min(group.Count, ruleset.MaxShares)
		}
	}
	return units, err
}
