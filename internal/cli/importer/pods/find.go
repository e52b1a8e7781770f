// Package pods finds the containers that reach a device by hostPath or by privilege, and says which Rules and edits replace that.
package pods

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// container is one container of a pod's spec, or the one that a chart's values describe.
type container struct {
	pod
	name string
	node *yaml.Node
	// security, and resources, may come from a chart's defaults.
	security, resources *yaml.Node
	mounts              []mount
	// settings are searched for the paths of devices.
	settings []*yaml.Node
}

// pod is what the mappings above a container say about it.
type pod struct {
	file, owner string
	placement   manifest.Placement
	nodeName    string
	replicas    int
	// surges is where an update is said to start the new pod before the old one has gone, if it is.
	surges *yaml.Node
}

// mount is a path of the host that a container has.
type mount struct {
	hostPath, path string
	readOnly       bool
	// name and volume are those of the volume. entry is the container's mount of it, where that is written elsewhere.
	name          string
	volume, entry *yaml.Node
}

// Inputs gathers containers, since those of several files may share a device.
type Inputs struct {
	containers []container
	log        report.Log
}

// Add reports whether a document has a container that is privileged or mounts from /dev.
func (in *Inputs) Add(file string, root *yaml.Node) bool {
	name := cmp.Or(manifest.Text(root, "metadata", "name"), filepath.Base(filepath.Dir(file)))
	switch known := len(in.containers); manifest.Text(root, "kind") {
	case "CustomResourceDefinition":
		return false
	case "PersistentVolume":
		hostPath := manifest.Text(root, "spec", "hostPath", "path")
		if isDevice(hostPath) {
			in.log.Leavef(yamldoc.At(file, root), "PersistentVolume "+name, "pods reach %s through a claim; `hwrules adopt` writes a Rule for a device", hostPath)
		}
		return isDevice(hostPath)
	default:
		in.walk(yamldoc.Walk(file, root), pod{file: file, owner: name, replicas: 1})
		return len(in.containers) > known
	}
}

// walk goes by shape, since a pod may be in a workload, a patch, or Helm values in any of the tools that hold those.
func (in *Inputs) walk(v yamldoc.Value, p pod) {
	n := v.Node
	var found []container
	switch {
	case n.Kind == yaml.ScalarNode && !strings.Contains(n.Value, "hostPath:") && !strings.Contains(n.Value, "privileged:"):
		return
	case n.Kind != yaml.MappingNode:
	case isPodSpec(n):
		in.keep(inPodSpec(n, p.within(n)))
		return
	case isAppTemplate(n):
		in.keep(inAppTemplate(n, p.within(n)))
		return
	default:
		p = p.within(n)
		found = inValues(n, p)
		in.keep(found)
	}
	inside, _ := v.Inside() // Text that is not YAML holds no pod.
	for _, child := range inside {
		// Beside a chart's own container, only its sidecars and other components are left to find.
		if len(found) == 0 || !holdsVolumes(yamldoc.Text(child.Key)) {
			in.walk(child, p)
		}
	}
}

func (in *Inputs) keep(found []container) {
	for _, c := range found {
		if c.privileged() != nil || slices.ContainsFunc(c.mounts, func(m mount) bool { return isDevice(m.hostPath) }) {
			in.containers = append(in.containers, c)
		}
	}
}

func (p pod) within(n *yaml.Node) pod {
	p.placement, p.nodeName = p.placement.Within(n), cmp.Or(manifest.Text(n, "nodeName"), p.nodeName)
	count := cmp.Or(manifest.Text(n, "replicas"), manifest.Text(n, "replicaCount"), manifest.Text(n, "controller", "replicas"))
	if replicas, err := strconv.Atoi(count); err == nil {
		p.replicas = min(max(replicas, 1), ruleset.MaxShares)
	}
	strategy := cmp.Or(manifest.Field(n, "strategy", "type"), manifest.Field(n, "strategy"), manifest.Field(n, "controller", "strategy"))
	switch kind := cmp.Or(manifest.Text(n, "type"), manifest.Text(n, "controller", "type")); {
	case manifest.Text(n, "kind") == "Deployment":
		p.surges = manifest.Field(n, "kind")
	case yamldoc.Text(strategy) == "Recreate" || kind == "statefulset" || kind == "daemonset":
		p.surges = nil
	case yamldoc.Text(strategy) == "RollingUpdate":
		p.surges = strategy
	}
	return p
}

// privileged returns the value that makes the container so, or nil.
func (c container) privileged() *yaml.Node {
	if n := manifest.Field(c.security, "privileged"); isTrue(n) {
		return n
	}
	return nil
}

func isTrue(n *yaml.Node) bool {
	return slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(yamldoc.Text(n)))
}

func isEnabled(n *yaml.Node) bool {
	enabled := manifest.Field(n, "enabled")
	return enabled == nil || isTrue(enabled)
}
