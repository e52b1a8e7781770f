package gdp

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/pkg/device"
)

// member is one path of a group.
type member struct {
	pathSpec
	node *yaml.Node
	// match gives one device for each that the plugin found.
	match []device.Match
	// contents has every node of a directory, for which match has only one.
	contents []device.Match
	nodes    device.Values
	// rename is the name in the container, where that is not the kernel's.
	rename string
}

// paths converts a group whose pods get one match of each path.
func (c *converter) paths(specs []pathSpec, list *yaml.Node) ([]Offer, error) {
	var members []member
	for i, spec := range specs {
		spec.Path, spec.MountPath = strings.TrimSpace(spec.Path), strings.TrimSpace(spec.MountPath)
		switch spec.Type {
		case "", "Device":
			m, err := c.member(spec, list.Content[i])
			if err != nil {
				return nil, err
			}
			members = append(members, m)
		case "Mount":
			c.warnf(list.Content[i], "the Mount of %s is not carried over: a Rule hands over only device nodes, so give the pods a hostPath volume", spec.Path)
		default:
			return nil, fmt.Errorf("type is %q; expected Device or Mount", spec.Type)
		}
	}
	if len(members) == 0 {
		return nil, errors.New("it has only paths of type Mount, and a Rule hands over only device nodes; give the pods a hostPath volume")
	}
	if slices.ContainsFunc(members, func(m member) bool { return !m.Optional }) {
		offer, err := c.unit(members)
		if err != nil {
			return nil, err
		}
		return []Offer{offer}, nil
	}
	// All paths are optional, so any one of them is enough. Make one offer for each path, for nodes where it is the first present.
	var offers []Offer
	for i := range members {
		members[i].Optional = false
		offer, err := c.unit(members[i:])
		if err != nil {
			return nil, err
		}
		offers = append(offers, offer)
	}
	return offers, nil
}

// unit makes one member the exposed Device, and lets the others come with it.
func (c *converter) unit(members []member) (Offer, error) {
	// Only the exposed Device can be renamed, or give a unit for each match.
	special := func(m member) bool { return m.rename != "" || isGlob(m.Path) }
	lead := slices.IndexFunc(members, special)
	if lead < 0 {
		lead = slices.IndexFunc(members, func(m member) bool { return !m.Optional })
	}
	main, others := members[lead], slices.Delete(slices.Clone(members), lead, lead+1)
	if main.Optional {
		return Offer{}, fmt.Errorf("%s is optional, and a Rule can rename, or hand over one by one, only what every unit has", main.Path)
	}
	offer := Offer{Match: slices.Clone(main.match), Also: main.contents, Nodes: main.nodes, Path: main.rename}
	for _, m := range others {
		switch {
		case isGlob(m.Path) && isGlob(main.Path):
			return Offer{}, fmt.Errorf("a Rule cannot pair the matches of %s with those of %s; expose the USB or PCI device that has both nodes", main.Path, m.Path)
		case special(m):
			return Offer{}, fmt.Errorf("only one path of a group can be a glob or have another name in the container, and %s and %s both do", main.Path, m.Path)
		case isGlob(main.Path):
			c.warnf(m.node, "this path's limit let the plugin offer at most %d of the matches of %s; now each is offered, with this path", max(m.Limit, 1), main.Path)
		}
		offer.Also = union(offer.Also, m.handedOver()...)
		if !m.Optional {
			for i := range offer.Match {
				offer.Match[i].With = union(offer.Match[i].With, m.handedOver()...)
			}
		}
	}
	return offer, nil
}

func (m member) handedOver() []device.Match {
	if m.contents != nil {
		return m.contents
	}
	return m.match
}

func (c *converter) member(spec pathSpec, n *yaml.Node) (member, error) {
	m := member{pathSpec: spec, node: n}
	if spec.Path == "" {
		return m, errors.New("an item of paths has no path")
	}
	if hasPlaceholder(spec.Path + spec.MountPath) {
		return m, fmt.Errorf("%s has a variable; put its value in", strings.TrimSpace(spec.Path+" "+spec.MountPath))
	}
	m.Path = path.Clean(spec.Path)
	if p := spec.Permissions; p != "" && (!strings.Contains(p, "r") || !strings.Contains(p, "w")) {
		c.warnf(n, "permissions %q is not carried over: pods can read and write %s", p, m.Path)
	}
	m.rename = spec.MountPath
	if strings.HasSuffix(m.rename, "/") {
		m.rename = path.Join(m.rename, path.Base(m.Path))
		if m.rename != m.Path && isGlob(path.Base(m.Path)) {
			return m, fmt.Errorf("a Rule gives a node one fixed name, and cannot move each match of %s to %s", m.Path, spec.MountPath)
		}
	}
	if m.rename == m.Path {
		m.rename = ""
	}
	if m.rename != "" && !path.IsAbs(m.rename) {
		return m, fmt.Errorf("mountPath %q does not start with /", spec.MountPath)
	}

	var err error
	switch dir, isDirectory := directoryAt(m.Path); {
	case path.Dir(m.Path) == serialByID:
		// The container has no udev, so the link's name must be given to the node itself.
		m.nodes, m.rename = device.Values{"tty"}, cmp.Or(m.rename, m.Path)
		m.match, err = serialEntries(path.Base(m.Path))
		if err == nil {
			c.warnf(n, "this link is not in sysfs, so the stick is matched by the strings in its name; check them against `hwrules scan`")
		}
	case isDirectory && m.rename != "":
		err = fmt.Errorf("a Rule cannot rename the directory %s", m.Path)
	case isDirectory:
		m.match, m.contents = devEntry(path.Join(m.Path, dir.first)), devEntry(path.Join(m.Path, dir.contents))
		c.warnf(n, "pods get every node in the directory %s, as before, but only a host with %s counts as having it", m.Path, path.Join(m.Path, dir.first))
	case strings.HasSuffix(spec.Path, "/"):
		err = fmt.Errorf("%s is a directory whose nodes are not known; list them", spec.Path)
	default:
		m.match, err = devEntry(m.Path), c.checkNode(m.Path, n)
	}
	return m, err
}

func devEntry(glob string) []device.Match {
	return []device.Match{{Dev: &device.Dev{Path: device.Values{glob}}}}
}

func isGlob(p string) bool { return strings.ContainsAny(p, "*?[") }
