package render

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/desired/revision"
)

// userTemplate merges copies of a revision's daemon and workload into one pod.
func userTemplate(rev *revision.Revision) corev1.PodTemplateSpec {
	var daemon, workload corev1.PodTemplateSpec
	if rev.Driver != nil && rev.Driver.Daemon != nil {
		rev.Driver.Daemon.DeepCopyInto(&daemon)
	}
	if rev.Workload != nil {
		rev.Workload.DeepCopyInto(&workload)
	}
	for _, c := range daemon.Spec.Containers {
		daemon.Spec.InitContainers = append(daemon.Spec.InitContainers, sidecar(c))
	}
	daemon.Spec.Containers = nil
	if len(daemon.Spec.InitContainers) > 0 && rev.Workload != nil {
		moveSecurityContextToContainers(&daemon.Spec)
		moveSecurityContextToContainers(&workload.Spec)
	}

	pod := mergeSpecs(daemon.Spec, workload.Spec)
	for _, c := range containers(&pod) {
		c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, rev.ImagePullPolicy)
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      overlay(daemon.Labels, workload.Labels),
			Annotations: overlay(daemon.Annotations, workload.Annotations),
		},
		Spec: pod,
	}
}

// longestStartSeconds is a day, because a failed startup probe kills a container, and a daemon may be compiling its driver.
const longestStartSeconds = 24 * 60 * 60

// sidecar turns a daemon's container into a native sidecar, so that later containers wait until it is ready.
func sidecar(c corev1.Container) corev1.Container {
	c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	if c.StartupProbe == nil && c.ReadinessProbe != nil {
		const defaultPeriod = 10
		c.StartupProbe = c.ReadinessProbe.DeepCopy()
		c.StartupProbe.SuccessThreshold = 1
		c.StartupProbe.FailureThreshold = max(1, longestStartSeconds/cmp.Or(c.StartupProbe.PeriodSeconds, defaultPeriod))
	}
	return c
}

// mergeSpecs joins the lists. Any other field is the workload's if it sets it, else the daemon's.
func mergeSpecs(daemon, pod corev1.PodSpec) corev1.PodSpec {
	pod.InitContainers = slices.Concat(daemon.InitContainers, pod.InitContainers)
	pod.Volumes = slices.Concat(daemon.Volumes, pod.Volumes)
	pod.HostAliases = slices.Concat(daemon.HostAliases, pod.HostAliases)
	pod.NodeSelector = overlay(daemon.NodeSelector, pod.NodeSelector)
	for _, secret := range daemon.ImagePullSecrets {
		if !slices.Contains(pod.ImagePullSecrets, secret) {
			pod.ImagePullSecrets = append(pod.ImagePullSecrets, secret)
		}
	}
	// By reflection, so that fields which Kubernetes adds are not lost.
	to, from := reflect.ValueOf(&pod).Elem(), reflect.ValueOf(daemon)
	for i := range to.NumField() {
		if to.Field(i).IsZero() {
			to.Field(i).Set(from.Field(i))
		}
	}
	return pod
}

// moveSecurityContextToContainers moves a pod's user and security profiles to its containers,
// so that in the merged pod a workload's runAsUser does not apply to the driver.
func moveSecurityContextToContainers(pod *corev1.PodSpec) {
	from := pod.SecurityContext
	if from == nil {
		return
	}
	for _, c := range containers(pod) {
		to := cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
		to.RunAsUser = cmp.Or(to.RunAsUser, from.RunAsUser)
		to.RunAsGroup = cmp.Or(to.RunAsGroup, from.RunAsGroup)
		to.RunAsNonRoot = cmp.Or(to.RunAsNonRoot, from.RunAsNonRoot)
		to.SELinuxOptions = cmp.Or(to.SELinuxOptions, from.SELinuxOptions)
		to.SeccompProfile = cmp.Or(to.SeccompProfile, from.SeccompProfile)
		to.AppArmorProfile = cmp.Or(to.AppArmorProfile, from.AppArmorProfile)
		c.SecurityContext = to
	}
	from.RunAsUser, from.RunAsGroup, from.RunAsNonRoot = nil, nil, nil
	from.SELinuxOptions, from.SeccompProfile, from.AppArmorProfile = nil, nil, nil
}

func containers(pod *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}
