// Package hostdev turns paths in a host's /dev into the entries of Devices.
package hostdev

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Offer is an expose block that has its Devices' entries in place of their names.
type Offer struct {
	rule.Expose
	Match, AlsoMatch, ExceptMatch []device.Match
}

// Target is what a path stands for.
type Target struct {
	// Match gives one device for each file or directory that the path fits.
	Match []device.Match
	// Contents has every node of a directory, for which Match has only one.
	Contents []device.Match
	// IsSerialLink says that the path is udev's name for the tty of a USB device.
	IsSerialLink bool
	// Doubt says why the entries may not match as the path did.
	Doubt string
}

// Resolve takes a clean path or glob. Its error says why no Device can stand for it.
func Resolve(p string) (t Target, err error) {
	switch dir, isDirectory := directoryAt(p); {
	case path.Dir(p) == serialByID:
		t.IsSerialLink, t.Doubt = true, "this link is not in sysfs, so the stick is matched by the strings in its name; check them against `hwrules scan`"
		t.Match, err = serialEntries(path.Base(p))
	case isDirectory:
		t.Match, t.Contents = Entry(path.Join(p, dir.first)), Entry(path.Join(p, dir.contents))
		t.Doubt = fmt.Sprintf("pods get every node in the directory %s, as before, but only a host with %s counts as having it", p, path.Join(p, dir.first))
	default:
		t.Match = Entry(p)
		t.Doubt, err = checkNode(p)
	}
	return t, err
}

// Offer hands over the target of a path, under the name that the container had for it.
func (t Target) Offer(hostPath, containerPath string) (Offer, error) {
	o := Offer{Match: slices.Clone(t.Match), AlsoMatch: t.Contents}
	switch {
	case t.IsSerialLink:
		// The container has no udev, so even the link's own name must be given to the node.
		o.Nodes, o.Path = device.Values{"tty"}, containerPath
	case containerPath == hostPath:
	case t.Contents != nil && t.Contents[0].Dev.Path[0] == hostPath+"/*" && IsBelowDev(containerPath+"/"):
		o.Rename = map[string]string{hostPath + "/*": containerPath + "/"}
	case t.Contents != nil:
		return o, fmt.Errorf("a Rule cannot move the directory %s to %s", hostPath, containerPath)
	default:
		o.Path = containerPath
	}
	return o, nil
}

// Entry matches the nodes that fit a glob.
func Entry(glob string) []device.Match {
	return []device.Match{{Dev: &device.Dev{Path: device.Values{glob}}}}
}

// IsBelowDev takes a directory that ends in a slash, and reports whether expose.rename can put nodes there.
func IsBelowDev(dir string) bool {
	return strings.HasPrefix(dir, "/dev/") && dir != "/dev/" && !IsGlob(dir)
}

// IsGlob reports whether a path has wildcards.
func IsGlob(p string) bool { return strings.ContainsAny(p, "*?[") }

// Union adds the entries that are not there yet, without changing its arguments.
func Union(entries []device.Match, more ...device.Match) []device.Match {
	for _, m := range more {
		if !slices.ContainsFunc(entries, func(other device.Match) bool { return reflect.DeepEqual(m, other) }) {
			entries = append(slices.Clip(entries), m)
		}
	}
	return entries
}
