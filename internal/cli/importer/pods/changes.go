package pods

import (
	"cmp"
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// capabilityFor has the devices that are of no use without a capability, which privilege included.
var capabilityFor = map[string]string{"/dev/net/tun": "NET_ADMIN", "/dev/net": "NET_ADMIN", "/dev/fuse": "SYS_ADMIN"}

// Changes returns the edits of each container whose Resources all have a name to request.
func (p Plan) Changes() []report.Change {
	var changes []report.Change
	for _, u := range p.users {
		if !slices.ContainsFunc(u.given, func(r *Resource) bool { return r.Requested == "" }) {
			changes = append(changes, u.changes(p.stillMounted)...)
		}
	}
	return changes
}

func (u user) changes(stillMounted map[*yaml.Node]bool) []report.Change {
	var changes []report.Change
	add := func(n *yaml.Node, format string, args ...any) {
		changes = append(changes, report.Change{At: yamldoc.At(u.file, n), Pod: u.name, Edit: fmt.Sprintf(format, args...)})
	}
	for _, m := range u.mounts {
		if !isDevice(m.hostPath) {
			continue
		}
		if !stillMounted[m.volume] {
			add(m.volume, "remove the volume %s", m.name)
		}
		if m.entry != nil || stillMounted[m.volume] {
			add(cmp.Or(m.entry, m.volume), "remove its mount of %s", m.name)
		}
	}
	privileged := u.privileged()
	if privileged != nil {
		add(privileged, "remove privileged: true, unless it is there for more than these devices")
	}
	for _, r := range u.given {
		switch limits := manifest.Field(u.resources, "limits"); {
		case u.requests(func(name string) bool { return name == r.Requested }):
		case limits != nil:
			add(limits, "add to resources.limits: %s: 1", r.Requested)
		case u.resources != nil:
			add(u.resources, "add to resources: limits: {%s: 1}", r.Requested)
		default:
			add(u.node, "add resources: {limits: {%s: 1}}", r.Requested)
		}
		if capability := capabilityFor[r.HostPath]; capability != "" && privileged != nil && !manifest.Mentions(u.security, capability) {
			add(privileged, "add capabilities: {add: [%s]}", capability)
		}
		if u.surges != nil && r.Shares <= r.Users {
			add(u.surges, "set the strategy to Recreate, or an update waits for ever for the device that the old pod holds")
		}
	}
	return changes
}
