package deploy_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

var update = flag.Bool("update", false, "write deploy/kustomize from the chart")

func TestPlainManifestsFollowTheChart(t *testing.T) {
	const header = "# Generated from deploy/chart by `go test ./test/deploy -run PlainManifests -update`. Do not edit.\n"
	for template, path := range map[string]string{
		"rbac.yaml":              "deploy/kustomize/controller/rbac.yaml",
		"priority-quota.yaml":    "deploy/kustomize/controller/priority-quota.yaml",
		"openshift.yaml":         "deploy/kustomize/openshift/openshift.yaml",
		"controller.yaml":        "deploy/kustomize/controller/controller.yaml",
		"webhook.yaml":           "deploy/kustomize/controller/webhook.yaml",
		"controller-policy.yaml": "deploy/kustomize/controller/controller-policy.yaml",
		"dra.yaml":               "deploy/kustomize/dra/dra.yaml",
		"source.yaml":            "deploy/kustomize/default/source.yaml",
		"monitoring.yaml":        "deploy/kustomize/monitoring/monitoring.yaml",
		"admission-policy.yaml":  "deploy/kustomize/admission-policy/admission-policy.yaml",
	} {
		out := chart(t, "--set", "image=registry.example.com/hwrules", "--show-only", "templates/"+template,
			"--set", fmt.Sprint("dra.enabled=", template == "dra.yaml"),
			"--api-versions", monitoringAPI, "--api-versions", openShiftAPI)
		out = strings.ReplaceAll(out, "# Source: hwrules/templates/"+template+"\n", "")
		want := header + strings.TrimSpace(strings.TrimPrefix(out, "---\n")) + "\n"
		if *update {
			lab.Check(t, os.WriteFile(lab.Root(path), []byte(want), 0o644))
		}
		expect(t, path, read(t, path), want)
	}
}

func TestPlainManifestsLeaveNothingOut(t *testing.T) {
	count := func(manifests string) int { return strings.Count("\n"+manifests, "\nkind: ") }
	plain := kustomize(t, "resources: [hwrules/deploy/kustomize/default, hwrules/deploy/kustomize/admission-policy]")
	expect(t, "objects other than the Namespace", count(plain)-1, count(chart(t)))
}

func TestTheDRAComponentFollowsTheOverlaysNamespace(t *testing.T) {
	manifests := kustomize(t, "namespace: mine\nresources: [hwrules/deploy/kustomize/controller]\ncomponents: [hwrules/deploy/kustomize/dra]")
	args := controllerPod(t, manifests).Spec.Containers[0].Args
	expect(t, "last argument", args[len(args)-1], "--dra")
	for _, name := range []string{"hwrules-dra", "hwrules-device-classes"} {
		expect(t, "namespace of the subject of "+name, object[rbacv1.ClusterRoleBinding](t, manifests, "ClusterRoleBinding", name).Subjects[0].Namespace, "mine")
	}
}

func TestOneImageSettingReachesGeneratedPodsToo(t *testing.T) {
	manifests := kustomize(t, defaultOverlay)
	pod := controllerPod(t, manifests)
	controller := pod.Spec.Containers[0]
	expect(t, "controller's image", controller.Image, image)
	expect(t, "argument", controller.Args[0], "--image=$(HWRULES_IMAGE)")
	expect(t, "variable", controller.Env[len(controller.Env)-1], corev1.EnvVar{Name: "HWRULES_IMAGE", ValueFrom: &corev1.EnvVarSource{
		FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['hwrules-image']"},
	}})
	expect(t, "annotation", pod.Annotations["hwrules-image"], image)
	expect(t, "source's image", object[appsv1.DaemonSet](t, manifests, "DaemonSet", "hwrules-source").Spec.Template.Spec.Containers[0].Image, image)
}

func TestGeneratedRulesAreWhereTheControllerLooks(t *testing.T) {
	configMaps := objectsOf[corev1.ConfigMap](t, kustomize(t, defaultOverlay), "ConfigMap")
	expect(t, "ConfigMaps", len(configMaps), 1)
	for _, rules := range configMaps {
		expect(t, "namespace", rules.Namespace, "hwrules")
		expect(t, "label", rules.Labels[label.Rules], "true")
	}
}

func TestTheWebhookFollowsTheOverlaysNamespace(t *testing.T) {
	manifests := kustomize(t, sidecarOverlay)
	webhook := object[registrationv1.ValidatingWebhookConfiguration](t, manifests, "ValidatingWebhookConfiguration", "hwrules-rules").Webhooks[0]
	expect(t, "namespace of its Service", webhook.ClientConfig.Service.Namespace, lab.NFDNamespace)
	expect(t, "namespace of its subject", object[rbacv1.ClusterRoleBinding](t, manifests, "ClusterRoleBinding", "hwrules-webhook").Subjects[0].Namespace, lab.NFDNamespace)
}

func TestValidateReadsWhatHelmAndKustomizeRender(t *testing.T) {
	for name, manifests := range map[string]string{"helm": chart(t, "--set-file", "rules.conbee="+lab.Root("rules/conbee.yaml")), "kustomize": kustomize(t, defaultOverlay)} {
		path := filepath.Join(t.TempDir(), "rendered.yaml")
		lab.Check(t, os.WriteFile(path, []byte(manifests), 0o644))
		expect(t, name, hwrules(t, "validate", "--strict", "-f", path), "valid: 2 Rules\n")
	}
}
