package cluster_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// policed is a control plane with quotas, mutating policies and the kubelets' own rights.
var policed = lab.Options{
	APIServerArgs: append([]string{
		"--authorization-mode=Node", "--enable-admission-plugins=NodeRestriction",
		"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
	}, lean.APIServerArgs...),
	Controllers: append([]string{"resourcequota-controller"}, lean.Controllers...),
}

// apply returns once the probe shows the manifests to be in force, and gives the way to remove them.
func (r *rig) apply(manifests string, inForce func() error) (remove func()) {
	r.t.Helper()
	r.check(r.Apply(manifests, "--validate=false"))
	r.eventually(inForce)
	return func() {
		_, err := r.Kubectl("delete", "-f", r.file(manifests))
		r.check(err)
	}
}

func wantRefusal(err error) error {
	return same(fmt.Sprintf("whether %v is a refusal", err), apierrors.IsForbidden(err) || apierrors.IsInvalid(err), true)
}

var dryRun = []string{metav1.DryRunAll}

func (r *rig) tryPod() (*corev1.Pod, error) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}}}
	return r.Client.CoreV1().Pods(r.namespace).Create(r.t.Context(), pod, metav1.CreateOptions{DryRun: dryRun})
}

// writesAtMost counts the controller's requests to change one kind of object.
func (r *rig) writesAtMost(most int, resource string, since time.Time) error {
	writes, err := r.Writes(r.account.User, since)
	count := 0
	for _, write := range writes {
		if write.Resource == resource {
			count++
		}
	}
	if err == nil && count > most {
		return fmt.Errorf("%d writes of %s; want at most %d", count, resource, most)
	}
	return err
}

func TestAdmissionPoliciesAndQuotas(t *testing.T) {
	t.Parallel()
	r := install(t, lab.New(t, policed))
	r.controller = r.startController()
	r.addNodes("n", 2, nil)
	r.withDriver()
	untouched := []func() error{r.keepsPods(), r.hasApp("user", r.nodes...), r.tainted()}
	revertDriver := func() {
		r.put("rules", driverRule("v1"))
		r.eventually(r.says("n-01", "driver", state.Verified), r.says("n-02", "driver", state.Verified))
	}

	r.step("a policy that replaces pods' annotations is found before the drain", func() {
		lab.NeedKubernetes(r.t, "1.34")
		remove := r.apply(fmt.Sprintf(replaceAnnotations, r.namespace), func() error {
			pod, err := r.tryPod()
			r.check(err)
			return same("the probe's annotation", pod.Annotations["team"], "x")
		})
		since := time.Now()
		r.put("rules", driverRule("v2"))
		r.eventually(r.says("n-01", "driver", state.PodRejected, "changes the annotation"), r.says("n-02", "driver", state.PodRejected))
		r.stays(untouched...)
		r.check(r.writesAtMost(15, "pods", since))
		revertDriver()
		remove()
	})

	r.step("refused node writes are named in the status, and do not churn DaemonSets", func() {
		remove := r.apply(fmt.Sprintf(refuseNodeWrites, r.account.User), func() error {
			_, err := r.account.Client.CoreV1().Nodes().Patch(t.Context(), "n-01", types.MergePatchType,
				[]byte(`{"metadata":{"labels":{"probe":"x"}}}`), metav1.PatchOptions{DryRun: dryRun})
			return wantRefusal(err)
		})
		since := time.Now()
		r.put("app", workloadRule("app", "app", everywhere))
		r.check(shows(r.cli(1, "status", "--wait"), "the API server refuses to update it", "nodes are frozen"))
		// Each node may make a dry run before the DaemonSet is created.
		r.stays(func() error { return r.writesAtMost(3, "daemonsets", since) })
		r.check(r.writesAtMost(20, "nodes", since))
		remove()
		r.eventually(r.runs("app", r.nodes...))
	})

	r.step("a webhook that is down is named in the status", func() {
		remove := r.apply(fmt.Sprintf(deadWebhook, lab.Loopback(lab.FreePort()), r.namespace), func() error {
			_, err := r.tryPod()
			return contains("the probe's error", fmt.Sprint(err), "failed calling webhook")
		})
		r.put("rules", driverRule("v3"))
		r.eventually(r.says("n-01", "driver", state.PodRejected, "failed calling webhook"))
		r.stays(untouched[1:]...)
		revertDriver()
		remove()
	})

	r.step("a quota is quoted before the drain, and --pod-resources meets it", func() {
		r.apply(fmt.Sprintf(memoryQuota, r.namespace), func() error {
			_, err := r.tryPod()
			return contains("the probe's error", fmt.Sprint(err), "must specify limits.memory")
		})
		r.put("rules", driverRule("v2"))
		r.eventually(r.says("n-01", "driver", state.PodRejected, "failed quota: memory"))
		r.check(shows(r.cli(1, "status", "--wait"), "must specify limits.memory"))
		r.stays(untouched...)

		r.controller.Args = append(r.controller.Args, "--pod-resources", "{limits: {memory: 512Mi}}")
		r.check(r.controller.Restart())
		r.eventually(r.loaded("v2", r.nodes...), r.runs("driver", r.nodes...), r.tainted())
	})

	r.step("a pod that its DaemonSet cannot make again says why", func() {
		_, err := r.Kubectl("delete", "pods", "-n", r.namespace, "-l", "hwrules.io/rule=app")
		r.check(err)
		r.eventually(r.says("n-01", "app", state.PodRejected, "must specify limits.memory"))
	})

	r.step("the chart's policy keeps a kubelet off the controller's keys", func() {
		config := rest.CopyConfig(r.Config)
		config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:n-02", Groups: []string{"system:nodes", "system:authenticated"}}
		kubelet := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes()
		patch := func(field, key, value string, subresource ...string) error {
			body := fmt.Appendf(nil, `{"metadata":{%q:{%q:%s}}}`, field, key, value)
			_, err := kubelet.Patch(t.Context(), "n-02", types.MergePatchType, body, metav1.PatchOptions{DryRun: dryRun}, subresource...)
			return err
		}
		r.check(patch("labels", label.RulePrefix+"secret", `"x"`))
		policy, err := r.Helm("template", lab.Root("deploy/chart"), "--set", "image=i", "--show-only", "templates/admission-policy.yaml")
		r.check(err)
		r.apply(policy, func() error { return wantRefusal(patch("labels", label.RulePrefix+"secret", `"x"`)) })
		r.check(wantRefusal(patch("labels", label.RulePrefix+"secret", `"x"`, "status")))
		r.check(wantRefusal(patch("labels", label.RulePrefix+"driver", "null")))
		r.check(wantRefusal(patch("annotations", label.StateAnnotation, `"{}"`)))
		r.check(patch("labels", label.ModeOverridePrefix+"npu", `"vm"`))
		r.check(patch("annotations", "example.com/other", `"x"`, "status"))
	})
}

const replaceAnnotations = `
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: team}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  reinvocationPolicy: Never
  mutations:
    - patchType: JSONPatch
      jsonPatch: {expression: '[JSONPatch{op: "add", path: "/metadata/annotations", value: {"team": "x"}}]'}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: team}
spec: {policyName: team}
`

const refuseNodeWrites = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}]
  validations: [{expression: "request.userInfo.username != '%s'", message: nodes are frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec: {policyName: frozen, validationActions: [Deny]}
`

const deadWebhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: dead}
webhooks:
  - name: dead.example.com
    clientConfig: {url: "https://%s"}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    sideEffects: None
    admissionReviewVersions: [v1]
`

const memoryQuota = `
apiVersion: v1
kind: ResourceQuota
metadata: {name: memory, namespace: %s}
spec: {hard: {limits.memory: 100Gi}}
`
