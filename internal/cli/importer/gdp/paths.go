package gdp

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/cli/importer/hostdev"
	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
	"github.com/hwrules/hwrules/pkg/rule"
)

// member is one path of a group. Its MountPath is always set.
type member struct {
	pathSpec
	hostdev.Target
	node *yaml.Node
}

// everywhere are nodes that every host and every container has. A Rule needs a Device, so a group with only mounts takes one of them.
var everywhere = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// paths converts a group whose pods get one match of each path.
func (c *converter) paths(specs []pathSpec, list *yaml.Node, oneOfSeveral bool) ([]unit, error) {
	var members []member
	var mounts []rule.Mount
	for i, spec := range specs {
		spec, err := normalized(spec)
		switch n := list.Content[i]; {
		case err != nil:
			return nil, err
		case spec.Type == "Mount" && hostdev.IsGlob(spec.Path):
			c.leavef(n, "the Mount of "+spec.Path, "a Rule's mounts take no glob; list the files there")
		case spec.Type == "Mount":
			mounts = append(mounts, c.mount(spec, n))
		default:
			m, err := c.member(spec, n)
			if err != nil {
				return nil, err
			}
			members = append(members, m)
		}
	}
	if len(members) == 0 {
		return c.onlyMounts(mounts, list)
	}
	// If all paths are optional, any one of them is enough. Then each gives a unit, for nodes where it is the first present.
	alternatives := len(members)
	if slices.ContainsFunc(members, func(m member) bool { return !m.Optional }) {
		alternatives = 1
	}
	var units []unit
	for i := range alternatives {
		members[i].Optional = members[i].Optional && alternatives == 1 && len(members) > 1
		u, err := c.unit(members[i:], oneOfSeveral)
		if err != nil {
			return nil, err
		}
		u.Mounts = mounts
		units = append(units, u)
	}
	return units, nil
}

// normalized applies the plugin's defaults. A directory's Path keeps its last slash.
func normalized(spec pathSpec) (pathSpec, error) {
	spec.Path, spec.MountPath = strings.TrimSpace(spec.Path), strings.TrimSpace(spec.MountPath)
	switch {
	case spec.Path == "":
		return spec, errors.New("an item of paths has no path")
	case !slices.Contains([]string{"", "Device", "Mount"}, spec.Type):
		return spec, fmt.Errorf("type is %q; expected Device or Mount", spec.Type)
	case manifest.HasPlaceholder(spec.Path + spec.MountPath):
		return spec, fmt.Errorf("%s has a variable; put its value in", strings.TrimSpace(spec.Path+" "+spec.MountPath))
	case spec.MountPath == "":
		spec.MountPath = spec.Path
	case !path.IsAbs(spec.MountPath):
		return spec, fmt.Errorf("mountPath %q does not start with /", spec.MountPath)
	case strings.HasSuffix(spec.MountPath, "/") && spec.MountPath != spec.Path:
		spec.MountPath += path.Base(spec.Path)
	}
	spec.MountPath, spec.Permissions = path.Clean(spec.MountPath), cmp.Or(spec.Permissions, "mrw")
	return spec, nil
}

func (c *converter) mount(spec pathSpec, n *yaml.Node) rule.Mount {
	mount := rule.Mount{HostPath: path.Clean(spec.Path), ReadOnly: spec.ReadOnly}
	if spec.MountPath != mount.HostPath {
		mount.Path = spec.MountPath
	}
	c.warnf(n, "the plugin looked whether %s exists, and a Rule mounts it on each of its nodes; make sure that they have it", mount.HostPath)
	return mount
}

func (c *converter) onlyMounts(mounts []rule.Mount, list *yaml.Node) ([]unit, error) {
	if len(mounts) == 0 || len(*c.anchors) == 0 {
		return nil, errors.New("it has no device node for a Rule to offer; give the pods a hostPath volume")
	}
	anchor := (*c.anchors)[0]
	*c.anchors = (*c.anchors)[1:]
	c.warnf(list, "this group has only mounts, so its Rule offers them with %s, on every node; give it a nodeSelector", anchor)
	return []unit{{Offer: hostdev.Offer{Match: hostdev.Entry(anchor), Expose: rule.Expose{Mounts: mounts}}}}, nil
}

func (c *converter) member(spec pathSpec, n *yaml.Node) (member, error) {
	m := member{pathSpec: spec, node: n}
	m.Path = path.Clean(spec.Path)
	if dir, name := path.Split(m.MountPath); m.MountPath != m.Path && hostdev.IsGlob(name) && name == path.Base(m.Path) && hostdev.IsBelowDev(dir) {
		m.MountPath = dir
	}
	var err error
	switch m.Target, err = hostdev.Resolve(m.Path); {
	case err != nil:
		return m, err
	case m.Contents == nil && strings.HasSuffix(spec.Path, "/"):
		return m, fmt.Errorf("%s is a directory whose nodes are not known; list them", spec.Path)
	case m.MountPath != m.Path && hostdev.IsGlob(m.MountPath):
		return m, fmt.Errorf("a Rule moves nodes only to a directory in /dev, and cannot move each match of %s to %s", m.Path, path.Dir(m.MountPath))
	case !strings.Contains(m.Permissions, "r"):
		return m, fmt.Errorf("permissions %q lets no pod read %s, and every Rule does", m.Permissions, m.Path)
	case m.Doubt != "":
		c.warnf(n, "%s", m.Doubt)
	}
	_, err = m.Offer(m.Path, m.MountPath)
	return m, err
}

// lead returns the member that the Device matches: one that can be nothing else, or the one that says most about the hardware.
func lead(members []member) int {
	for _, suits := range []func(member) bool{
		func(m member) bool { return m.IsSerialLink },
		func(m member) bool { return hostdev.IsGlob(m.Path) && !isAuxiliary(m.Path) },
		func(m member) bool { return hostdev.IsGlob(m.Path) },
		func(m member) bool { return !strings.HasPrefix(m.MountPath, "/dev/") },
		func(m member) bool { return m.MountPath != m.Path && !isAuxiliary(m.Path) },
		func(m member) bool { return !isAuxiliary(m.Path) },
	} {
		if i := slices.IndexFunc(members, func(m member) bool { return !m.Optional && suits(m) }); i >= 0 {
			return i
		}
	}
	return slices.IndexFunc(members, func(m member) bool { return !m.Optional })
}

// unit makes one member the exposed Device, and lets the others come with it.
func (c *converter) unit(members []member, oneOfSeveral bool) (unit, error) {
	i := lead(members)
	main, others := members[i], slices.Delete(slices.Clone(members), i, i+1)
	u := unit{names: map[string]string{}}
	if main.IsSerialLink || main.Contents != nil {
		u.Offer, _ = main.Offer(main.Path, main.MountPath) // member has checked it.
	} else {
		u.Match, u.leads, u.names[main.Path] = slices.Clone(main.Match), []string{main.Path}, main.MountPath
	}
	for _, m := range others {
		if err := c.add(&u, main, m, oneOfSeveral); err != nil {
			return u, err
		}
	}
	if renamesOutsideDev(u.offer()) {
		return u, errors.New("only one path of a group can have a mountPath outside /dev")
	}
	writable := func(m member) bool { return strings.Contains(m.Permissions, "w") }
	u.ReadOnly = slices.ContainsFunc(members, func(m member) bool { return !writable(m) })
	for _, m := range members {
		if u.ReadOnly && writable(m) {
			c.leavef(m.node, "writing to "+m.Path, "another path of the group is read-only, and a Rule's readOnly holds for all of its nodes; remove it if pods must write")
		}
	}
	return u, nil
}

// add lets a member come with the main one. What every unit shares goes under also, which is exact.
// A sibling is found through its kernel device instead, where the Rule must serve several of those.
func (c *converter) add(u *unit, main, m member, oneOfSeveral bool) error {
	handedOver, isGlob := m.Match, hostdev.IsGlob(m.Path)
	if m.Contents != nil {
		handedOver = m.Contents
	}
	switch {
	case areSiblings(main.Path, m.Path) && u.leads != nil && (isGlob || oneOfSeveral && !hostdev.IsGlob(main.Path)):
		u.siblings = append(u.siblings, m.Path)
		if !namesItsCard(m.Path) {
			c.warnf(m.node, "a pod gets %s only where it is of the same GPU, drive or USB camera as %s; check that with `hwrules plan`", m.Path, main.Path)
		}
	case (isGlob || m.IsSerialLink) && m.Optional:
		c.leavef(m.node, m.Path, "it is optional, and a Rule can find by a glob or a link only what every unit has")
		return nil
	case isGlob || m.IsSerialLink:
		return fmt.Errorf("a Rule cannot pair %s with %s, which is no node of the same kernel device; give each a resource of its own", main.Path, m.Path)
	default:
		u.AlsoMatch = hostdev.Union(u.AlsoMatch, handedOver...)
		if hostdev.IsGlob(main.Path) && !m.Optional {
			c.leavef(m.node, "the limit of "+m.Path, "the plugin offered at most %d of the matches of %s on a node; now each is offered, with this path", max(m.Limit, 1), main.Path)
		}
	}
	u.names[m.Path] = m.MountPath
	if !m.Optional {
		for i := range u.Match {
			u.Match[i].With = hostdev.Union(u.Match[i].With, handedOver...)
		}
	}
	return nil
}
