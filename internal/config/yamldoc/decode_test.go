package yamldoc_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hwrules/hwrules/pkg/rule"
)

const header = "apiVersion: hwrules.io/v1alpha1\nkind: Rule\nmetadata: {name: a}\nspec:\n"

func TestKubernetesTypesDecode(t *testing.T) {
	var got rule.Rule
	diags := only(t, header+`
  when: true
  rollout: {timeout: 90s, maxStarting: 2, unload: yes}
  workload:
    metadata: {creationTimestamp: null, labels: {version: 1.10}}
    spec:
      volumes: [{name: v, configMap: {name: c, defaultMode: 0644}}]
      containers:
        - args: 010
          resources: {limits: {cpu: 0.5, memory: 1Gi}}
          readinessProbe: {tcpSocket: {port: http}}
`).Decode(&got)
	want := rule.Spec{
		When:    "true",
		Rollout: rule.Rollout{Timeout: &metav1.Duration{Duration: 90 * time.Second}, MaxStarting: new(intstr.FromInt32(2)), Unload: true},
		Workload: &corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"version": "1.10"}},
			Spec: corev1.PodSpec{
				Volumes: []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
					LocalObjectReference: corev1.LocalObjectReference{Name: "c"}, DefaultMode: new(int32(0o644)),
				}}}},
				Containers: []corev1.Container{{
					Args:           []string{"010"},
					Resources:      corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("500m"), "memory": resource.MustParse("1Gi")}},
					ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("http")}}},
				}},
			},
		},
	}
	if diff := cmp.Diff(want, got.Spec); diff != "" || len(diags) > 0 {
		t.Error(diags, diff)
	}
}

func TestDecodingSaysWhatWasExpected(t *testing.T) {
	for text, want := range map[string]string{
		header + "  whenn: x":                                 `f:5:3: unknown field "whenn" in spec; did you mean "when"?`,
		header + "  vfio: {colour: x}":                        `f:5:10: unknown field "colour" in vfio; expected allowBootDisplay or device`,
		header + "  when: !hasDevice('a')":                    `f:5:9: YAML reads "!hasDevice('a')" as a tag; quote`,
		header + "  when: ! hasDevice('a')":                   `f:5:9: YAML reads "!" as a tag; quote`,
		header + "  when: [a]":                                `f:5:9: when is a list; expected text`,
		header + "  priority: high":                           `f:5:13: priority is "high"; expected a whole number`,
		header + "  rollout: {unload: maybe}":                 `f:5:21: unload is "maybe"; expected true or false`,
		header + "  rollout: {timeout: 600}":                  `f:5:22: timeout is "600"; expected a duration with a unit`,
		header + "  driver: {modules: {name: a}}":             `f:5:21: modules is a mapping; expected a list`,
		header + "  driver: apex":                             `f:5:11: driver is "apex"; expected a mapping`,
		header + "  driver: {modules: [apex]}":                `f:5:22: an item of modules is "apex"; expected a mapping with keys among device, name, parameters`,
		header + "  priority: 010":                            `f:5:13: priority is "010"; expected a whole number without leading zeros`,
		header + "  requires: [a, ~]":                         `f:5:17: an item of requires is empty`,
		header + "  workload: {spec: {overhead: {a: 1e999}}}": `f:5:35: "a" is "1e999"; expected a quantity`,
		strings.Replace(header, "v1alpha1", "v1", 1):          `f:1:13: apiVersion is "hwrules.io/v1"; expected hwrules.io/v1alpha1`,
		strings.Replace(header, "name: a", "name: A_b", 1):    `f:3:18: invalid name "A_b"`,
		strings.Replace(header, "name: a", "", 1):             `f:3:1: the document has no name`,
	} {
		if diags := only(t, text).Decode(&rule.Rule{}); len(diags) != 1 || !strings.HasPrefix(diags[0].String(), want) {
			t.Errorf("%s\n got %v\nwant %s", text, diags, want)
		}
	}
}
