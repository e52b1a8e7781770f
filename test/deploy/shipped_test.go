package deploy_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

func TestEveryShippedRuleCanBeTurnedOn(t *testing.T) {
	var names []string
	want := map[string]string{}
	for _, path := range glob(t, "rules/*.yaml") {
		names, want[filepath.Base(path)] = append(names, strings.TrimSuffix(filepath.Base(path), ".yaml")), read(t, path)
	}
	values := filepath.Join(t.TempDir(), "values.yaml")
	lab.Check(t, os.WriteFile(values, []byte("shippedRules: ["+strings.Join(append(names, names[0]), ", ")+"]"), 0o644))

	for _, path := range []string{lab.Root("deploy/chart"), wholeChart(t)} {
		manifests, err := renderChart(t, path, "--values", values)
		lab.Check(t, err)
		shipped := object[corev1.ConfigMap](t, manifests, "ConfigMap", "hwrules-shipped-rules")
		expect(t, "label", shipped.Labels[label.Rules], "true")
		expect(t, "files", shipped.Data, want)
	}

	rendered := filepath.Join(t.TempDir(), "rendered.yaml")
	lab.Check(t, os.WriteFile(rendered, []byte(chart(t, "--values", values)), 0o644))
	expect(t, "what validate finds in the values", hwrules(t, "validate", "--strict", "-f", values), hwrules(t, "validate", "--strict", "-f", rendered))
}

func TestOnlyTheNamedRulesAreTurnedOn(t *testing.T) {
	expect(t, "ConfigMaps by default", len(objectsOf[corev1.ConfigMap](t, chart(t), "ConfigMap")), 0)
	shipped := object[corev1.ConfigMap](t, chart(t, "--set", "shippedRules={zigbee}"), "ConfigMap", "hwrules-shipped-rules")
	expect(t, "files", shipped.Data, map[string]string{"zigbee.yaml": read(t, "rules/zigbee.yaml")})
}

func TestAFormerControllerCannotRefuseNewShippedRules(t *testing.T) {
	manifests := chart(t, "--set", "shippedRules={zigbee}", "--set-file", "rules.conbee="+lab.Root("rules/conbee.yaml"))
	webhook := object[registrationv1.ValidatingWebhookConfiguration](t, manifests, "ValidatingWebhookConfiguration", "hwrules-rules").Webhooks[0]
	selector, err := metav1.LabelSelectorAsSelector(webhook.ObjectSelector)
	lab.Check(t, err)
	judged := map[string]bool{}
	for name, configMap := range objectsOf[corev1.ConfigMap](t, manifests, "ConfigMap") {
		judged[name] = selector.Matches(labels.Set(configMap.Labels))
	}
	expect(t, "what the webhook judges", judged, map[string]bool{"hwrules-rules": true, "hwrules-shipped-rules": false})
}
