package deploy_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

func controllerPod(t *testing.T, manifests string) corev1.PodTemplateSpec {
	t.Helper()
	return object[appsv1.Deployment](t, manifests, "Deployment", "hwrules-controller").Spec.Template
}

func expect[T any](t *testing.T, what string, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestValuesReachTheController(t *testing.T) {
	pod := controllerPod(t, chart(t,
		"--set", "imagePullPolicy=Never,imagePullSecrets[0].name=a,imagePullSecrets[1].name=b",
		"--set", "podPriorityClassName=,kubeletDir=/srv/kubelet,startupTaint=example.com/new,reboot.command=shutdown -r now,priorityClassName=high",
		"--set", "podResources.limits.memory=512Mi,dra.enabled=true,dra.kubeletRootDir=/srv/root",
		"--set", "controller.logLevel=debug,controller.nodeSelector.zone=a,controller.tolerations[0].key=mine")).Spec

	expect(t, "arguments", pod.Containers[0].Args, []string{
		"--image=" + image, "--image-pull-policy=Never", "--image-pull-secret=a", "--image-pull-secret=b",
		"--pod-priority-class=", `--pod-resources={"limits":{"memory":"512Mi"}}`,
		"--kubelet-dir=/srv/kubelet", "--kubelet-root-dir=/srv/root", "--dra",
		"--startup-taint=example.com/new", "--reboot-command=shutdown -r now", "--log-level=debug", "--clean-up", "--webhook-listen=:9443",
	})
	expect(t, "pull secrets", pod.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "a"}, {Name: "b"}})
	expect(t, "priority class", pod.PriorityClassName, "high")
	expect(t, "node selector", pod.NodeSelector, map[string]string{corev1.LabelOSStable: "linux", "zone": "a"})
	expect(t, "tolerations", pod.Tolerations, []corev1.Toleration{
		{Key: label.DrainingTaint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
		{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
		{Key: "example.com/new", Operator: "Exists"},
		{Key: "mine"},
	})
}

func TestASentinelReplacesTheRebootCommand(t *testing.T) {
	pod := controllerPod(t, chart(t, "--set", "reboot.sentinel=/var/run/reboot-required")).Spec
	args := strings.Join(pod.Containers[0].Args, " ")
	if !strings.Contains(args, "--reboot-sentinel=/var/run/reboot-required") || strings.Contains(args, "--reboot-command") {
		t.Errorf("arguments are %s, want the sentinel alone", args)
	}
}

func TestRulesArriveByteForByte(t *testing.T) {
	const file = "examples/label-homelab-devices.yaml"
	rules := object[corev1.ConfigMap](t, chart(t, "--set-file", "rules.home="+lab.Root(file)), "ConfigMap", "hwrules-rules")
	expect(t, "label", rules.Labels[label.Rules], "true")
	expect(t, "text", strings.TrimSpace(rules.Data["home"]), strings.TrimSpace(read(t, file)))
}

func TestTheSourceCanBeLeftToNFD(t *testing.T) {
	expect(t, "DaemonSets", len(objectsOf[appsv1.DaemonSet](t, chart(t, "--set", "source.enabled=false"), "DaemonSet")), 0)
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, want := range map[string]string{
		"image=":                              "make image",
		"image=x,controler.replicas=2":        "controler",
		"image=x,imagePullPolicy=Sometimes":   "imagePullPolicy",
		"image=x,reboot.sentinel=relative":    "sentinel",
		"image=x,rules.conbee.kind=NotAsText": "conbee",
		"shippedRules={coral-usb,zigbe}":      `named "zigbe"; expected one of 3d-printer, amd-gpu, `,
		"shippedRules={devices/npu}":          `named "devices/npu"`,
		"shippedRules=zigbee":                 "shippedRules",
		"nfd.enabled=true":                    "make deploy",
	} {
		if _, err := tryChart(t, "--set", values); err == nil || !strings.Contains(stderr(err), want) {
			t.Errorf("--set %s gave %v, want an error that names %s", values, err, want)
		}
	}
}

// stderr drops the command line that lab.Output puts first.
func stderr(err error) string {
	_, rest, _ := strings.Cut(err.Error(), "\n")
	return rest
}
