// Package kmm turns a Kernel Module Management Module into a Rule.
package kmm

import (
	"cmp"
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/cli/importer/manifest"
	"github.com/hwrules/hwrules/internal/cli/importer/report"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Kind is the kind of document that Convert takes.
const Kind = "Module"

// notCarried gives the reason for each field that a Rule has no place for.
var notCarried = map[string]string{
	"imageRebuildTriggerGeneration": "a node builds again when the recipe or its kernel changes",
	"registryTLS":                   "the kubelet pulls the image, so set this in the container runtime",
	"args":                          "modules are loaded without modprobe",
	"rawArgs":                       "modules are loaded without modprobe",
	"serviceAccountName":            "the container that loads modules has no API token",
	"tolerations":                   "a rule's pods tolerate every taint",
	"dra":                           "run the DRA driver as the workload of a rule that requires this one",
}

type converter struct {
	file, name, namespace string
	dockerfiles           Dockerfiles
	notes                 report.Log
}

// Convert takes a Module's spec, and returns nil if there are errors.
func Convert(file, name, namespace string, spec *yaml.Node, dockerfiles Dockerfiles) (*rule.Spec, report.Log) {
	var module moduleSpec
	c := &converter{file: file, name: name, namespace: namespace, dockerfiles: dockerfiles}
	c.notes.Note(yamldoc.DecodeNode(file, spec, &module))
	if c.notes.HasErrors() {
		return nil, c.notes
	}
	c.reportDropped(spec)
	out := &rule.Spec{NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{}}}
	if module.Selector != nil {
		out.NodeSelector.MatchLabels = module.Selector
	}
	if out.NodeSelector.MatchExpressions = module.offControlPlane(); out.NodeSelector.MatchExpressions != nil {
		c.notes.Warnf(c.at(spec), "KMM skips tainted nodes, so the Rule keeps off the control plane; if yours has no taint and needs the driver, remove the Rule's matchExpressions")
	}
	if module.ImageRepoSecret != nil {
		out.ImagePullSecrets = []corev1.LocalObjectReference{*module.ImageRepoSecret}
		c.notes.Warnf(c.at(yamldoc.Field(spec, "imageRepoSecret")), "copy the Secret %q to the controller's namespace", module.ImageRepoSecret.Name)
	}
	if module.ModuleLoader != nil {
		l, node := &module.ModuleLoader.Container, yamldoc.Field(spec, "moduleLoader")
		c.reportDropped(node)
		node = cmp.Or(yamldoc.Field(node, "container"), node)
		out.Driver, out.ImagePullPolicy = c.driver(l, node), l.ImagePullPolicy
		// KMM unloads a module from a node that stops matching.
		out.Rollout.Unload = true
		if l.Version != "" {
			key := fmt.Sprintf("kmm.node.kubernetes.io/version-module.%s.%s", c.namespaceFor(node), name)
			out.NodeSelector.MatchLabels[key] = l.Version
			c.notes.Warnf(c.at(yamldoc.Field(node, "version")), "version becomes a nodeSelector on %s; hwrules paces upgrades itself, so remove that before you next change the image", key)
		}
	}
	if module.DevicePlugin != nil {
		out.Workload = pluginPod(module.DevicePlugin)
		c.notes.Warnf(c.at(yamldoc.Field(spec, "devicePlugin")), "the device plugin will run in the controller's namespace, where any ServiceAccount, ConfigMap or Secret that it names must be")
		// A rule with a driver gets the class that the controller is configured with.
		if out.Driver == nil {
			c.notes.Warnf(c.at(yamldoc.Field(spec, "devicePlugin")), "KMM runs the plugin as system-node-critical; to keep that, set priorityClassName in the workload")
		}
	}
	if c.notes.HasErrors() {
		return nil, c.notes
	}
	return out, c.notes
}

// offControlPlane stands in for the control plane's taint, which KMM heeds and a Rule does not. It is nil for a Module that is meant to run there.
func (m *moduleSpec) offControlPlane() []metav1.LabelSelectorRequirement {
	var off []metav1.LabelSelectorRequirement
	for _, role := range manifest.ControlPlaneRoles {
		_, selected := m.Selector[role]
		tolerated := slices.ContainsFunc(m.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == role || t.Key == "" && t.Operator == corev1.TolerationOpExists) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
		})
		if selected || tolerated {
			return nil
		}
		off = append(off, metav1.LabelSelectorRequirement{Key: role, Operator: metav1.LabelSelectorOpDoesNotExist})
	}
	return off
}

func (c *converter) at(n *yaml.Node) diag.Position { return yamldoc.At(c.file, n) }

func (c *converter) reportDropped(mapping *yaml.Node) {
	for i := 0; mapping != nil && i+1 < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		empty := yamldoc.IsNull(value) || value.Value == "" && len(value.Content) == 0
		if reason, ok := notCarried[key.Value]; ok && !empty {
			c.notes.Leavef(c.at(key), key.Value, "%s", reason)
		}
	}
}

func (c *converter) namespaceFor(user *yaml.Node) string {
	if c.namespace == "" {
		c.namespace = "default"
		c.notes.Warnf(c.at(user), `this depends on the Module's namespace, which the file does not give; "default" is assumed`)
	}
	return c.namespace
}

// pluginPod adds what KMM adds to a device plugin: privilege, and the kubelet's socket directory.
func pluginPod(plugin *devicePlugin) *corev1.PodTemplateSpec {
	const volume, sockets = "kubelet-device-plugins", "/var/lib/kubelet/device-plugins"
	privileged := func(name string, container corev1.Container) []corev1.Container {
		container.Name, container.SecurityContext = name, &corev1.SecurityContext{Privileged: new(true)}
		return []corev1.Container{container}
	}
	plugin.Container.VolumeMounts = append(plugin.Container.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: sockets})
	pod := corev1.PodSpec{
		Containers:                   privileged("device-plugin", plugin.Container),
		ServiceAccountName:           plugin.ServiceAccountName,
		AutomountServiceAccountToken: plugin.AutomountServiceAccountToken,
		Volumes: append(plugin.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{
			HostPath: &corev1.HostPathVolumeSource{Path: sockets, Type: new(corev1.HostPathDirectory)},
		}}),
	}
	if plugin.InitContainer != nil {
		pod.InitContainers = privileged("device-plugin-init", *plugin.InitContainer)
	}
	return &corev1.PodTemplateSpec{Spec: pod}
}
