package render

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// taskGraceSeconds lets a deleted task finish the host change that it has begun.
const taskGraceSeconds int64 = 120

// Pod returns the one-shot pod of a task.
func Pod(t Task, o Options) *corev1.Pod {
	if t.Operation == Test {
		return taskPod(t, testTemplate(t, o), o)
	}
	pod := corev1.PodSpec{
		NodeName:                      t.Node,
		RestartPolicy:                 corev1.RestartPolicyNever,
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(taskGraceSeconds),
	}
	name := namePrefix + string(t.Operation)
	spec := protocol.Spec{Rule: t.Rule}
	var secrets []corev1.LocalObjectReference
	if slices.Contains([]Operation{Check, Build, Pull, Displace, Install}, t.Operation) {
		spec, secrets = stateSpec(t.Revision, o), t.Revision.ImagePullSecrets
	}
	spec.Task.BootID = t.BootID
	if t.Operation == Check || t.Operation == Displace || t.Operation == Undo {
		spec.Task.Incumbents = slices.Sorted(slices.Values(t.Incumbents))
	}

	// Displace and Undo are privileged because only the host's records say whether there are devices or files to release.
	switch t.Operation {
	case Check:
		spec.Task.OnTalos, spec.Task.Signatures = t.OnTalos, t.Signatures
		check := hwrulesContainer(name, protocol.CommandCheck, spec, o)
		if t.Signatures {
			// Only root may search the kernel's keys.
			runInOrder(&pod, inDriverImage(asRoot(check, readOnly(rootMount), readOnly(runMount), stateMount), t.Revision, o))
		} else {
			pod.Containers = []corev1.Container{asNobody(check, readOnly(sysMount), readOnly(runMount))}
		}
	case Build:
		addBuild(&pod, t.Revision, spec, o)
		// A node that runs short of memory should lose the compiler, and not its users' pods.
		o.PriorityClass = ""
	case Pull:
		addPull(&pod, t.Revision, o)
		// On a full node, the kubelet would evict a user's pod to admit a critical one.
		o.PriorityClass = ""
	case Displace:
		runInOrder(&pod, inDriverImage(privileged(hwrulesContainer(name, protocol.CommandDisplace, spec, o), rootMount, runMount, stateMount), t.Revision, o))
	case Install:
		guard := asRoot(hwrulesContainer(namePrefix+"guard", protocol.CommandBeforeInstall, spec, o), runMount)
		pod.InitContainers = []corev1.Container{guard, installer(t.Revision)}
		pod.Containers = []corev1.Container{asRoot(hwrulesContainer(namePrefix+"record", protocol.CommandAfterInstall, spec, o), runMount)}
	case Undo:
		spec.Task.Slot, spec.Task.Unload, spec.Task.Unplugged = t.Slot, t.Unload, t.Unplugged
		pod.Containers = []corev1.Container{privileged(hwrulesContainer(name, protocol.CommandUndo, spec, o), rootMount, runMount, stateMount)}
	case Restore:
		pod.Containers = []corev1.Container{privileged(hwrulesContainer(name, protocol.CommandRestore, spec, o), rootMount, runMount, stateMount)}
	case Verify:
		pod.Containers = []corev1.Container{verifier(name, t, o)}
	case Inspect, Reset, Withhold:
		pod.Containers = []corev1.Container{onDevice(name, t, o)}
	case Reboot:
		spec.Task.RebootCommand, spec.Task.RebootSentinel = o.RebootCommand, o.RebootSentinel
		pod.Containers = []corev1.Container{privileged(hwrulesContainer(name, protocol.CommandReboot, spec, o), rootMount)}
		// The command enters the namespaces of the host's process 1.
		pod.HostPID = o.RebootSentinel == ""
	}
	completePod(&pod, secrets, o)

	return taskPod(t, corev1.PodTemplateSpec{Spec: pod}, o)
}

func taskPod(t Task, template corev1.PodTemplateSpec, o Options) *corev1.Pod {
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name:        t.PodName(),
			Namespace:   o.Namespace,
			Labels:      overlay(template.Labels, map[string]string{RuleLabel: t.Rule, TaskLabel: string(t.Operation)}),
			Annotations: overlay(template.Annotations, map[string]string{AttemptAnnotation: t.Attempt}),
		},
		Spec: template.Spec,
	}
}

func runInOrder(pod *corev1.PodSpec, all []corev1.Container) {
	pod.InitContainers, pod.Containers = slices.Clone(all[:len(all)-1]), all[len(all)-1:]
}

// installer leaves the user's command alone, because only the image knows its entrypoint.
func installer(rev *revision.Revision) corev1.Container {
	c := *rev.Driver.Installer.DeepCopy()
	c.Name = cmp.Or(c.Name, "installer")
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, rev.ImagePullPolicy)
	c.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	c.VolumeMounts = append(c.VolumeMounts, rootMount)
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	c.SecurityContext.Privileged = new(true)
	// The API server refuses privileged beside a false here.
	c.SecurityContext.AllowPrivilegeEscalation = nil
	return c
}
