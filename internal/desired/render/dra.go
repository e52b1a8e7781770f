package render

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/rule"
)

// DRAServiceAccount is the chart's account for the pods of rules with via: DRA.
const DRAServiceAccount = "hwrules-dra"

// DeviceClass returns the class of the devices that a rule serves through DRA.
func DeviceClass(ruleName string, expose *rule.Expose) *resourcev1.DeviceClass {
	driver := protocol.DRADriver(ruleName)
	return &resourcev1.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: driver, Labels: map[string]string{RuleLabel: ruleName}},
		Spec: resourcev1.DeviceClassSpec{
			Selectors:            []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", driver)}}},
			ExtendedResourceName: new(ruleset.Resource(expose)),
		},
	}
}

// RunsDRADriver reports whether a generated DaemonSet is that of a rule with via: DRA.
func RunsDRADriver(daemonSet *appsv1.DaemonSet) bool {
	return slices.ContainsFunc(daemonSet.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return c.Name == DRAContainer })
}

// addDRADriver adds the container that serves a revision's devices. No other container of the pod gets its token.
func addDRADriver(pod *corev1.PodSpec, rev *revision.Revision, o Options) {
	kubeletRoot := cmp.Or(o.KubeletRootDir, DefaultKubeletDir)
	c := hwrulesContainer(DRAContainer, protocol.CommandServe, ExposeSpec(rev, o.Devices), o)
	c.Command[0] = protocol.DRABinary
	c.Env = append(c.Env,
		corev1.EnvVar{Name: protocol.PodUIDEnv, ValueFrom: &corev1.EnvVarSource{FieldRef: podField("metadata.uid")}},
		corev1.EnvVar{Name: protocol.KubeletRootEnv, Value: kubeletRoot},
	)
	// The driver gives up by itself, with a report, long before this probe does.
	c.StartupProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{protocol.DRABinary, string(protocol.CommandProbe)}}},
		PeriodSeconds: 2, TimeoutSeconds: 30, FailureThreshold: 300,
	}

	token := corev1.VolumeMount{Name: namePrefix + "token", MountPath: noTokenMount.MountPath, ReadOnly: true}
	registry := corev1.VolumeMount{Name: namePrefix + "registry", MountPath: protocol.RegistryDir(kubeletRoot)}
	data := corev1.VolumeMount{Name: namePrefix + "dra-data", MountPath: protocol.DRADataDir(kubeletRoot, rev.Rule)}
	cdi := corev1.VolumeMount{Name: namePrefix + "cdi", MountPath: protocol.CDIDir}
	pod.Volumes = append(pod.Volumes, tokenVolume(token.Name))
	for _, mount := range []corev1.VolumeMount{registry, data, cdi} {
		// A missing directory would be reported only in Events. A registry that no kubelet watches is reported by the driver.
		pod.Volumes = append(pod.Volumes, hostPath(mount, mount.MountPath, corev1.HostPathDirectoryOrCreate))
	}
	pod.Containers = append([]corev1.Container{asNodeMaker(c, rev, token, registry, data, cdi)}, pod.Containers...)
	pod.ServiceAccountName, pod.AutomountServiceAccountToken = DRAServiceAccount, new(false)
}

// tokenVolume holds what Kubernetes would mount into every container.
func tokenVolume(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: corev1.ServiceAccountTokenKey}},
		{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}}},
	}}}}
}
