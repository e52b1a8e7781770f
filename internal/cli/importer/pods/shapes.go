package pods

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
)

func isPodSpec(n *yaml.Node) bool {
	containers := manifest.Field(n, "containers")
	return containers != nil && containers.Kind == yaml.SequenceNode
}

func inPodSpec(spec *yaml.Node, p pod) []container {
	var found []container
	for _, n := range slices.Concat(manifest.Items(manifest.Field(spec, "initContainers")), manifest.Items(manifest.Field(spec, "containers"))) {
		c := newContainer(n, manifest.Text(n, "name"), p)
		c.mounts = mountsOf(manifest.Items(manifest.Field(spec, "volumes")), manifest.Items(manifest.Field(n, "volumeMounts")))
		found = append(found, c)
	}
	return named(found)
}

func newContainer(n *yaml.Node, name string, p pod) container {
	return container{
		pod: p, name: name, node: n, resources: manifest.Field(n, "resources"),
		security: cmp.Or(manifest.Field(n, "containerSecurityContext"), manifest.Field(n, "securityContext")),
		settings: []*yaml.Node{manifest.Field(n, "command"), manifest.Field(n, "args"), manifest.Field(n, "env")},
	}
}

// named keeps a container's own name only where its owner has several.
func named(found []container) []container {
	for i, c := range found {
		if found[i].name = c.owner; len(found) > 1 {
			found[i].name += "/" + c.name
		}
	}
	return found
}

// mountsOf pairs Kubernetes' volumes and volumeMounts.
func mountsOf(volumes, entries []*yaml.Node) []mount {
	var mounts []mount
	for _, volume := range volumes {
		for _, entry := range entries {
			if name := manifest.Text(volume, "name"); hostPathOf(volume) != "" && name == manifest.Text(entry, "name") {
				m := newMount(name, volume, entry)
				m.entry = entry
				mounts = append(mounts, m)
			}
		}
	}
	return mounts
}

func hostPathOf(volume *yaml.Node) string {
	return cmp.Or(manifest.Text(volume, "hostPath"), manifest.Text(volume, "hostPath", "path"), manifest.Text(volume, "volumeSpec", "hostPath", "path"))
}

// newMount takes the mapping that says where the volume goes. Charts default to the host's path.
func newMount(name string, volume, where *yaml.Node) mount {
	hostPath := hostPathOf(volume)
	return mount{
		name: name, volume: volume, readOnly: isTrue(manifest.Field(where, "readOnly")),
		hostPath: path.Join(hostPath, manifest.Text(where, "subPath")),
		path:     path.Clean(cmp.Or(manifest.Text(where, "mountPath"), manifest.Text(where, "path"), hostPath)),
	}
}

// isAppTemplate recognises the values of bjw-s' library chart, since its version 2.
func isAppTemplate(n *yaml.Node) bool {
	return slices.ContainsFunc(manifest.Entries(manifest.Field(n, "controllers")), func(pair []*yaml.Node) bool {
		return len(manifest.Entries(manifest.Field(pair[1], "containers"))) > 0
	})
}

func inAppTemplate(values *yaml.Node, p pod) []container {
	var found []container
	controllers := manifest.Entries(manifest.Field(values, "controllers"))
	for _, pair := range controllers {
		controller := pair[1]
		defaults := manifest.Field(controller, "defaultContainerOptions")
		for _, own := range slices.Concat(manifest.Entries(manifest.Field(controller, "initContainers")), manifest.Entries(manifest.Field(controller, "containers"))) {
			c := newContainer(own[1], own[0].Value, p.within(controller))
			c.security, c.resources = cmp.Or(c.security, manifest.Field(defaults, "securityContext")), cmp.Or(c.resources, manifest.Field(defaults, "resources"))
			c.mounts = inPersistence(values, pair[0].Value, c.name)
			if len(controllers) > 1 {
				c.name = pair[0].Value + "/" + c.name
			}
			if isEnabled(controller) && isEnabled(c.node) {
				found = append(found, c)
			}
		}
	}
	return named(found)
}

// inPersistence returns a container's mounts. A volume that says nothing of its mounts goes into every container.
func inPersistence(values *yaml.Node, controller, container string) []mount {
	var mounts []mount
	for _, pair := range manifest.Entries(manifest.Field(values, "persistence")) {
		volume := pair[1]
		global, advanced := manifest.Field(volume, "globalMounts"), manifest.Field(volume, "advancedMounts")
		places := slices.Concat(manifest.Items(global), manifest.Items(manifest.Field(advanced, controller, container)))
		if global == nil && advanced == nil {
			places = []*yaml.Node{volume}
		}
		for _, place := range places {
			if hostPathOf(volume) != "" && isEnabled(volume) {
				m := newMount(pair[0].Value, volume, place)
				m.volume = pair[0]
				mounts = append(mounts, m)
			}
		}
	}
	return mounts
}

// holdsVolumes is true of keys such as volumes, extraVolumeMounts and hostPathMounts.
func holdsVolumes(key string) bool {
	return key == "persistence" || strings.HasSuffix(strings.ToLower(key), "volumes") || strings.HasSuffix(key, "Mounts")
}

// inValues takes a mapping for the values of a chart with one container, if it has a hostPath or privilege.
func inValues(values *yaml.Node, p pod) []container {
	c := newContainer(values, p.owner, p)
	c.mounts, c.settings = inPersistence(values, "main", "main"), nil
	var volumes, entries []*yaml.Node
	for _, pair := range manifest.Entries(values) {
		switch key, n := pair[0].Value, pair[1]; {
		case key == "persistence":
		case !holdsVolumes(key) && isDevice(manifest.Text(n, "hostPath")):
			// A chart's own switch for a device, such as coral: {enabled: true, hostPath: /dev/apex_0}.
			if isEnabled(n) {
				m := newMount(key, n, n)
				m.volume = pair[0]
				c.mounts = append(c.mounts, m)
			}
		case !holdsVolumes(key):
			c.settings = append(c.settings, n)
		default:
			for _, item := range manifest.Items(n) {
				switch {
				case hostPathOf(item) == "":
					entries = append(entries, item)
				case manifest.Field(item, "mountPath") == nil:
					volumes = append(volumes, item)
				case isEnabled(item):
					c.mounts = append(c.mounts, newMount(manifest.Text(item, "name"), item, item))
				}
			}
		}
	}
	if c.mounts = append(c.mounts, mountsOf(volumes, entries)...); len(c.mounts) == 0 && c.privileged() == nil {
		return nil
	}
	return []container{c}
}
