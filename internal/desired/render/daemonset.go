package render

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/label"
)

// DaemonSet returns the DaemonSet that runs a revision on the nodes labelled with it.
func DaemonSet(rev *revision.Revision, o Options) *appsv1.DaemonSet {
	labels := map[string]string{RuleLabel: rev.Rule, RevisionLabel: rev.ID}

	template := podTemplate(rev, o)
	template.Labels = overlay(template.Labels, labels)
	// On a user's template this label would make the pod look like a one-shot pod.
	delete(template.Labels, TaskLabel)
	template.Spec.NodeSelector = overlay(template.Spec.NodeSelector, map[string]string{label.RulePrefix + rev.Rule: rev.ID})
	sum := sha256.Sum256(encode(template))
	template.Annotations = overlay(template.Annotations, map[string]string{TemplateAnnotation: hex.EncodeToString(sum[:8])})

	annotations := map[string]string{ContentAnnotation: string(encode(rev.Content))}
	if rev.VarVersion != "" {
		annotations[VersionAnnotation] = rev.VarVersion
	}
	return &appsv1.DaemonSet{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
		ObjectMeta: metav1.ObjectMeta{
			Name:        DaemonSetName(rev.Rule, rev.ID),
			Namespace:   o.Namespace,
			Labels:      labels,
			Annotations: annotations,
		},
		Spec: appsv1.DaemonSetSpec{
			Selector:       &metav1.LabelSelector{MatchLabels: maps.Clone(labels)},
			UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType},
			Template:       template,
		},
	}
}

// podTemplate puts hwrules' containers around the user's, in the order in which they must start.
func podTemplate(rev *revision.Revision, o Options) corev1.PodTemplateSpec {
	template := userTemplate(rev)
	pod := &template.Spec

	var first []corev1.Container
	if len(rev.StartsAfter) > 0 {
		wait := hwrulesContainer(WaitContainer, protocol.CommandWait, protocol.Spec{Rule: rev.Rule, StartsAfter: rev.StartsAfter}, o)
		first = append(first, asNobody(wait, readOnly(runMount)))
	}
	if rev.HostState != "" {
		spec := stateSpec(rev, o)
		apply := hwrulesContainer(ApplyContainer, protocol.CommandConverge, spec, o)
		switch effects := rev.Effects(); {
		case effects.NeedsPrivilege || rev.Persist:
			apply = privileged(apply, rootMount, runMount, stateMount)
		case effects.LoadsModules:
			apply = asModuleLoader(apply, readOnly(rootMount), runMount, stateMount)
		default:
			apply = asRoot(apply, readOnly(rootMount), runMount, stateMount)
		}
		first = append(first, inDriverImage(apply, rev, o)...)
	}
	running := longRunningContainers(rev, o)
	if rev.Driver != nil && rev.Driver.Daemon != nil && len(rev.Driver.Modules) > 0 {
		running[0].StartupProbe = daemonsModulesProbe()
	}

	if pod.AutomountServiceAccountToken == nil && pod.ServiceAccountName == "" && pod.DeprecatedServiceAccount == "" {
		pod.AutomountServiceAccountToken = new(false)
	}
	if token := pod.AutomountServiceAccountToken; token == nil || *token {
		hideToken(first)
		hideToken(running)
	}
	pod.InitContainers = slices.Concat(first, pod.InitContainers)
	if rev.ViaDRA() {
		addDRADriver(pod, rev, o)
	}
	pod.Containers = slices.Concat(running, pod.Containers)
	pod.RestartPolicy = corev1.RestartPolicyAlways
	pod.NodeName = ""
	completePod(pod, rev.ImagePullSecrets, o)
	return template
}

// longRunningContainers returns the container of hwrules-apply that keeps running, if the revision needs one.
// One container both watches the host and is the device plugin, since a second would cost its memory and its time to start.
func longRunningContainers(rev *revision.Revision, o Options) []corev1.Container {
	isDevicePlugin := rev.Expose != nil && !rev.ViaDRA()
	switch {
	case rev.HostState != "" && isDevicePlugin:
		spec, exposed := stateSpec(rev, o), ExposeSpec(rev, o.Devices)
		spec.Expose = exposed.Expose
		maps.Copy(spec.Devices, exposed.Devices)
		return []corev1.Container{asNodeMaker(hwrulesContainer(WatchContainer, protocol.CommandWatch, spec, o), rev, pluginMount, runMount)}
	case rev.HostState != "":
		return []corev1.Container{asRoot(hwrulesContainer(WatchContainer, protocol.CommandWatch, stateSpec(rev, o), o), readOnly(sysMount), runMount)}
	case isDevicePlugin:
		return []corev1.Container{asNodeMaker(hwrulesContainer(exposeContainer, protocol.CommandExpose, ExposeSpec(rev, o.Devices), o), rev, pluginMount)}
	}
	return nil
}

// daemonsModulesProbe keeps the watching container, and so the pod, from being ready before the daemon has loaded its modules.
func daemonsModulesProbe() *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{protocol.Binary, string(protocol.CommandProbeDaemon)}}},
		PeriodSeconds: 2, TimeoutSeconds: 10, FailureThreshold: longestStartSeconds / 2,
	}
}

// overlay returns a new map in which top's entries win.
func overlay(base, top map[string]string) map[string]string {
	if len(base)+len(top) == 0 {
		return nil
	}
	merged := make(map[string]string, len(base)+len(top))
	maps.Copy(merged, base)
	maps.Copy(merged, top)
	return merged
}

func encode[T revision.Content | corev1.PodTemplateSpec](value T) []byte {
	data, _ := json.Marshal(value) // Both were read from JSON, and hold nothing that cannot be written back.
	return data
}
