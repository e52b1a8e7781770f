package ruleset

import (
	"iter"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// reservedPrefix starts the names of the containers and volumes that hwrules adds.
const reservedPrefix = "hwrules-"

// podNames are the names taken so far. A daemon and a workload share one pod, and so one podNames.
type podNames struct{ containers, volumes map[string]path }

func newPodNames() *podNames { return &podNames{map[string]path{}, map[string]path{}} }

// pod reports what would make the API server refuse a DaemonSet with this template.
func (c *checker) pod(at path, template *corev1.PodTemplateSpec, taken *podNames) {
	pod := &template.Spec
	if pod.RestartPolicy != "" && pod.RestartPolicy != corev1.RestartPolicyAlways {
		c.errorf(at.in("spec", "restartPolicy"), "restartPolicy is %q; a DaemonSet's is Always, so run one-off work in initContainers", pod.RestartPolicy)
	}
	for _, field := range []string{"activeDeadlineSeconds", "ephemeralContainers", "nodeName"} {
		if c.has(at.in("spec", field)) {
			c.errorf(at.in("spec", field), "a DaemonSet's pod cannot have %s; remove it", field)
		}
	}
	c.podContents(at, template, taken)
}

// podContents checks what holds for a pod of any kind.
func (c *checker) podContents(at path, template *corev1.PodTemplateSpec, taken *podNames) {
	c.podMetadata(at.in("metadata"), template)
	at, pod := at.in("spec"), &template.Spec
	if len(pod.Containers) == 0 {
		c.errorf(at.in("containers"), "the pod has no containers; expected them under spec.containers")
	}
	oneOf(c, at.in("dnsPolicy"), pod.DNSPolicy, "ClusterFirst", "ClusterFirstWithHostNet", "Default", "None")
	c.placement(at, pod)

	volumes := map[string]bool{}
	for i, volume := range pod.Volumes {
		c.volume(at.in("volumes", i), volume, taken)
		volumes[volume.Name] = true
	}
	for here, container := range containers(at, pod) {
		c.uniqueName(here.in("name"), "container", container.Name, taken.containers)
		c.container(here, container)
		c.mounts(here.in("volumeMounts"), container.VolumeMounts, volumes)
	}
}

func containers(at path, pod *corev1.PodSpec) iter.Seq2[path, *corev1.Container] {
	return func(yield func(path, *corev1.Container) bool) {
		for i := range pod.InitContainers {
			if !yield(at.in("initContainers", i), &pod.InitContainers[i]) {
				return
			}
		}
		for i := range pod.Containers {
			if !yield(at.in("containers", i), &pod.Containers[i]) {
				return
			}
		}
	}
}

func (c *checker) podMetadata(at path, template *corev1.PodTemplateSpec) {
	for _, key := range sortedKeys(template.Labels) {
		c.labelKey(at.in("labels", key), key)
		c.labelValue(at.in("labels", key), template.Labels[key])
	}
	for _, key := range sortedKeys(template.Annotations) {
		c.labelKey(at.in("annotations", key), strings.ToLower(key))
	}
}

func (c *checker) placement(at path, pod *corev1.PodSpec) {
	c.matchLabels(at.in("nodeSelector"), pod.NodeSelector, c.nodeLabel)
	if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil || pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return
	}
	at = at.in("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
	for i, term := range pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for j, requirement := range term.MatchExpressions {
			here := at.in(i, "matchExpressions", j)
			c.nodeLabel(here.in("key"), requirement.Key)
			oneOf(c, here.in("operator"), requirement.Operator, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
		}
	}
}

func (c *checker) volume(at path, volume corev1.Volume, taken *podNames) {
	c.uniqueName(at.in("name"), "volume", volume.Name, taken.volumes)
	sources := 0
	for _, source := range reflect.ValueOf(volume.VolumeSource).Fields() {
		if !source.IsZero() {
			sources++
		}
	}
	if sources > 1 {
		c.errorf(at, "volume %q has %d sources; expected one", volume.Name, sources)
	}
	if volume.HostPath == nil {
		return
	}
	c.absolute(at.in("hostPath", "path"), volume.HostPath.Path)
	if kind := volume.HostPath.Type; kind != nil {
		oneOf(c, at.in("hostPath", "type"), *kind, "DirectoryOrCreate", "Directory", "FileOrCreate", "File", "Socket", "CharDevice", "BlockDevice")
	}
}

// uniqueName checks the name of a container or a volume, and adds it to those taken.
func (c *checker) uniqueName(at path, what, name string, taken map[string]path) {
	switch first, clash := taken[name]; {
	case name == "":
		c.errorf(at, "the %s has no name", what)
	case validation.IsDNS1123Label(name) != nil:
		c.errorf(at, "invalid %s name %q; expected at most 63 lower-case letters, digits and -", what, name)
	case strings.HasPrefix(name, reservedPrefix):
		c.errorf(at, "%s names starting %s are hwrules' own; choose another", what, reservedPrefix)
	case clash:
		c.errorf(at, "the %s name %q is already used on line %d; a rule makes one pod, so choose another", what, name, c.source.At(first...).Line)
	default:
		taken[name] = at
	}
}
