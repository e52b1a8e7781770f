package ruleset

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

func (c *checker) installer(at path, container *corev1.Container) {
	if container.Name != "" {
		c.uniqueName(at.in("name"), "container", container.Name, map[string]path{})
	}
	if len(container.VolumeMounts) > 0 {
		c.errorf(at.in("volumeMounts"), "an installer has no volumes to mount; it finds the host at /host")
	}
	c.container(at, container)
}

func (c *checker) container(at path, container *corev1.Container) {
	c.image(at.in("image"), container.Image)
	c.pullPolicy(at.in("imagePullPolicy"), container.ImagePullPolicy)
	for _, field := range []string{"command", "args"} {
		c.expands(at.in(field))
		if words := c.source.Lookup(at.in(field)...); words != nil && strings.Contains(words.Value, " ") {
			c.warnf(at.in(field), "%s is one word, spaces included; write a list to give several", field)
		}
	}
	for i, variable := range container.Env {
		c.expands(at.in("env", i, "value"))
		switch {
		case validation.IsRelaxedEnvVarName(variable.Name) != nil:
			c.errorf(at.in("env", i, "name"), "invalid variable name %q; expected printable ASCII without =", variable.Name)
		case variable.Value != "" && variable.ValueFrom != nil:
			c.errorf(at.in("env", i), "%s has both value and valueFrom; expected one", variable.Name)
		}
	}
	for i, port := range container.Ports {
		if validation.IsValidPortNum(int(port.ContainerPort)) != nil {
			c.errorf(at.in("ports", i, "containerPort"), "containerPort is %d; expected 1 to 65535", port.ContainerPort)
		}
		if port.Name != "" && validation.IsValidPortName(port.Name) != nil {
			c.errorf(at.in("ports", i, "name"), "invalid port name %q; expected at most 15 lower-case letters, digits and -", port.Name)
		}
		oneOf(c, at.in("ports", i, "protocol"), port.Protocol, "TCP", "UDP", "SCTP")
	}
	c.probe(at.in("startupProbe"), container.StartupProbe)
	c.probe(at.in("readinessProbe"), container.ReadinessProbe)
	c.probe(at.in("livenessProbe"), container.LivenessProbe)
	c.resources(at.in("resources"), container.Resources)
}

func (c *checker) pullPolicy(at path, policy corev1.PullPolicy) {
	oneOf(c, at, policy, "Always", "IfNotPresent", "Never")
}

func (c *checker) probe(at path, probe *corev1.Probe) {
	if probe != nil && probe.ProbeHandler == (corev1.ProbeHandler{}) {
		c.errorf(at, "the probe needs one of exec, httpGet, tcpSocket and grpc")
	}
}

func (c *checker) resources(at path, resources corev1.ResourceRequirements) {
	for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
		request := resources.Requests[name]
		switch limit, limited := resources.Limits[name]; {
		case isExtended(string(name)) && request.Cmp(limit) != 0:
			c.errorf(at.in("requests", string(name)), "a request for %s needs an equal limit; give it under limits alone", name)
		case limited && request.Cmp(limit) > 0:
			c.errorf(at.in("requests", string(name)), "the request for %s is above its limit of %s", name, &limit)
		}
	}
}

func (c *checker) mounts(at path, mounts []corev1.VolumeMount, volumes map[string]bool) {
	paths := map[string]bool{}
	for i, mount := range mounts {
		if len(c.diags) > yamldoc.MaxErrors && c.diags.HasErrors() {
			return
		}
		if !volumes[mount.Name] {
			c.errorf(at.in(i, "name"), "no volume is named %q%s", mount.Name, yamldoc.DidYouMean(mount.Name, sortedKeys(volumes)))
		}
		if mount.MountPath == "" || paths[mount.MountPath] {
			c.errorf(at.in(i, "mountPath"), "each mount needs a mountPath of its own")
		}
		paths[mount.MountPath] = true
		if mount.MountPropagation != nil {
			oneOf(c, at.in(i, "mountPropagation"), *mount.MountPropagation, "None", "HostToContainer", "Bidirectional")
		}
	}
}
