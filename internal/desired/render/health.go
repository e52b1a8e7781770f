package render

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

// TestContainer is the name that a test's container gets, by which it is told from an injected one.
const TestContainer = namePrefix + "test"

// verifier changes nothing on the host. It writes only to ask the source for a check.
func verifier(name string, t Task, o Options) corev1.Container {
	spec, mounts := protocol.Spec{Rule: t.Rule, Devices: map[string]device.Spec{}}, []corev1.VolumeMount{readOnly(sysMount), reportsMount}
	if rev := t.Revision; rev.Test != nil && rev.Expose != nil {
		spec, mounts = ExposeSpec(rev, o.Devices), append(mounts, readOnly(devMount), readOnly(podResourcesMount))
		if rev.Expose.Distinct {
			mounts = append(mounts, readOnly(distinctMount))
		}
	}
	maps.Copy(spec.Devices, t.Devices)
	spec.Task.HealthTask = t.Health
	return asRoot(hwrulesContainer(name, protocol.CommandVerify, spec, o), mounts...)
}

// onDevice is the container of an operation on one device. Only the reset itself is privileged.
func onDevice(name string, t Task, o Options) corev1.Container {
	spec := protocol.Spec{Rule: t.Rule, Task: protocol.Task{BootID: t.BootID, HealthTask: t.Health}}
	c := hwrulesContainer(name, protocol.Command(t.Operation), spec, o)
	switch t.Operation {
	case Reset:
		return privileged(c, rootMount, runMount, reportsMount, readOnly(devMount), readOnly(podResourcesMount))
	case Inspect:
		return asRoot(c, readOnly(sysMount), readOnly(reportsMount), readOnly(devMount), readOnly(podResourcesMount))
	}
	return asRoot(c, reportsMount)
}

// testTemplate leaves the pod to the scheduler, as a user's is. That waits until the kubelet offers the units, and allocates claims.
func testTemplate(t Task, o Options) corev1.PodTemplateSpec {
	rev := t.Revision
	template := *rev.Test.DeepCopy()
	// On a user's template this label would make the pod look like a DaemonSet's.
	delete(template.Labels, RevisionLabel)
	pod := &template.Spec
	pod.RestartPolicy, pod.ActiveDeadlineSeconds = corev1.RestartPolicyNever, new(max(1, int64(t.TimeLimit.Seconds())))
	pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{t.Node}}},
		}},
	}}}
	if pod.ServiceAccountName == "" && pod.DeprecatedServiceAccount == "" {
		pod.AutomountServiceAccountToken = cmp.Or(pod.AutomountServiceAccountToken, new(false))
	}
	for _, c := range containers(pod) {
		c.ImagePullPolicy, c.TerminationMessagePolicy = cmp.Or(c.ImagePullPolicy, rev.ImagePullPolicy), corev1.TerminationMessageFallbackToLogsOnError
	}
	test := &pod.Containers[0]
	if test.Name = TestContainer; t.Units > 0 {
		limits := corev1.ResourceList{corev1.ResourceName(ruleset.Resource(rev.Expose)): *resource.NewQuantity(int64(t.Units), resource.DecimalSI)}
		maps.Copy(limits, test.Resources.Limits)
		test.Resources.Limits = limits
	}
	completePod(pod, rev.ImagePullSecrets, o)
	return template
}
