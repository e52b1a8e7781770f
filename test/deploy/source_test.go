package deploy_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/controller/objects"
)

const (
	featuresDir = "/etc/kubernetes/node-feature-discovery/features.d"
	tokenDir    = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// sourcePods returns the pod that holds the source, in each of its forms.
func sourcePods(t *testing.T) (own, kustomized, helmed corev1.PodSpec) {
	t.Helper()
	pod := func(manifests, name string) corev1.PodSpec {
		return object[appsv1.DaemonSet](t, manifests, "DaemonSet", name).Spec.Template.Spec
	}
	return pod(chart(t), "hwrules-source"),
		pod(kustomize(t, sidecarOverlay), "nfd-worker"),
		pod(nfdChart(t), "nfd-node-feature-discovery-worker")
}

func source(t *testing.T, pod corev1.PodSpec) corev1.Container {
	t.Helper()
	for _, c := range containers(pod) {
		if c.Name == "hwrules-source" {
			return c
		}
	}
	t.Fatal("the pod has no hwrules-source")
	return corev1.Container{}
}

// mounted returns what a container has at dir.
func mounted(t *testing.T, pod corev1.PodSpec, c corev1.Container, dir string) (corev1.VolumeMount, corev1.Volume) {
	t.Helper()
	for _, mount := range c.VolumeMounts {
		i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if path.Clean(mount.MountPath) == dir && i >= 0 {
			return mount, pod.Volumes[i]
		}
	}
	t.Fatalf("%s has no volume at %q", c.Name, dir)
	return corev1.VolumeMount{}, corev1.Volume{}
}

func flagValue(c corev1.Container, name string) string {
	for _, arg := range c.Args {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value
		}
	}
	return ""
}

func TestEveryFormOfTheSourceReadsSysfsAndWritesFeatures(t *testing.T) {
	own, kustomized, helmed := sourcePods(t)
	for name, pod := range map[string]corev1.PodSpec{"own": own, "kustomize": kustomized, "helm": helmed} {
		t.Run(name, func(t *testing.T) {
			c := source(t, pod)
			expect(t, "difference from the DaemonSet's container", c, source(t, own),
				cmpopts.IgnoreFields(c, "Args", "Env", "VolumeMounts", "RestartPolicy"))
			expect(t, "first variable", c.Env[0], source(t, own).Env[0])

			mount, volume := mounted(t, pod, c, flagValue(c, "--sysfs"))
			expect(t, "sysfs", volume.HostPath.Path, "/sys")
			expect(t, "sysfs is read-only", mount.ReadOnly, true)
			mount, volume = mounted(t, pod, c, featuresDir)
			expect(t, "features.d", path.Clean(volume.HostPath.Path), featuresDir)
			expect(t, "features.d is read-only", mount.ReadOnly, false)

			if dir := flagValue(c, "--devices"); dir != "" {
				_, volume = mounted(t, pod, c, dir)
				expect(t, "ConfigMap", volume.ConfigMap.Name, objects.Devices)
				expect(t, "optional", volume.ConfigMap.Optional, new(true))
			} else {
				expect(t, "Devices", c.Env[1], corev1.EnvVar{Name: "HWRULES_DEVICES", ValueFrom: &corev1.EnvVarSource{
					ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
						LocalObjectReference: corev1.LocalObjectReference{Name: objects.Devices}, Key: objects.DevicesKey, Optional: new(true),
					},
				}})
			}
		})
	}
	expect(t, "tolerations", own.Tolerations, []corev1.Toleration{{Operator: corev1.TolerationOpExists}})
	expect(t, "capabilities", source(t, own).SecurityContext.Capabilities, &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}})
}

func TestSidecarsReadTheWorkersOwnConfig(t *testing.T) {
	_, kustomized, helmed := sourcePods(t)
	for _, pod := range []corev1.PodSpec{kustomized, helmed} {
		worker, sidecar := pod.Containers[0], source(t, pod)
		expect(t, "container 0", worker.Command, []string{"nfd-worker"})

		config := flagValue(sidecar, "--nfd-config")
		_, got := mounted(t, pod, sidecar, path.Dir(config))
		_, want := mounted(t, pod, worker, path.Dir(featuresDir))
		expect(t, "volume", got, want)
		expect(t, "file", path.Base(config), "nfd-worker.conf")
	}
	// Without it, an init container that never exits would keep the worker from starting.
	expect(t, "restart policy", source(t, helmed).RestartPolicy, new(corev1.ContainerRestartPolicyAlways))
}
