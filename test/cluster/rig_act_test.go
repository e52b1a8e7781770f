package cluster_test

import (
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hwrules/hwrules/test/internal/kubelets"
)

// What an administrator does to a rig.

// accelerator is the resource by which a pod is a user of the tests' device.
const accelerator = "example.com/accelerator"

type labels = map[string]string

func document(kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: hwrules.io/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", kind, name, spec)
}

// workloadRule runs an image; fields must say where.
func workloadRule(name, image, fields string) string {
	return document("Rule", name, fmt.Sprintf("%s, workload: {spec: {containers: [{name: main, image: %q}]}}", fields, image))
}

// driverRule is the rule "driver", for every node; rollout adds to that block.
func driverRule(image string, rollout ...string) string {
	return document("Rule", "driver", fmt.Sprintf(
		"nodeSelector: {}, driver: {modules: [{name: accel}], kernelMappings: [{regexp: ., image: %q}]}, rollout: {%s}",
		image, strings.Join(append(rollout, "resources: ["+accelerator+"]"), ", ")))
}

// pool holds the nodes that have the label pool/<name>.
func pool(name, maxUnavailable string) string {
	return document("Pool", name, fmt.Sprintf("nodeSelector: {matchLabels: {pool/%s: member}}, maxUnavailable: %s", name, maxUnavailable))
}

func inPools(names ...string) labels {
	all := labels{}
	for _, name := range names {
		all["pool/"+name] = "member"
	}
	return all
}

func (r *rig) put(configMap string, documents ...string) {
	r.t.Helper()
	r.check(r.PutRules(r.t.Context(), r.namespace, configMap, strings.Join(documents, "")))
}

func (r *rig) addNode(name string, with labels, taints ...corev1.Taint) {
	r.t.Helper()
	r.check(r.kubelets.AddNode(r.t.Context(), name, with, taints...))
	r.nodes = append(r.nodes, name)
}

// addNodes returns their names: the prefix and a number.
func (r *rig) addNodes(prefix string, count int, with labels) (names []string) {
	r.t.Helper()
	for i := range count {
		names = append(names, fmt.Sprintf("%s-%02d", prefix, i+1))
		r.addNode(names[i], with)
	}
	return names
}

func (r *rig) patchNode(name string, patch any) {
	r.t.Helper()
	data, err := json.Marshal(patch)
	r.check(err)
	_, err = r.Client.CoreV1().Nodes().Patch(r.t.Context(), name, types.MergePatchType, data, metav1.PatchOptions{})
	r.check(err)
}

// label removes the key if value is nil, and so does annotate.
func (r *rig) label(node, key string, value any) {
	r.t.Helper()
	r.patchNode(node, map[string]any{"metadata": map[string]any{"labels": map[string]any{key: value}}})
}

func (r *rig) annotate(node, key string, value any) {
	r.t.Helper()
	r.patchNode(node, map[string]any{"metadata": map[string]any{"annotations": map[string]any{key: value}}})
}

// addApp starts a pod named <app>-<node>. The app "user" requests the accelerator.
func (r *rig) addApp(app string, nodes ...string) {
	r.t.Helper()
	container := corev1.Container{Name: "main", Image: app}
	if app == "user" {
		container.Resources.Limits = corev1.ResourceList{accelerator: resource.MustParse("1")}
	}
	for _, node := range nodes {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: app + "-" + node, Labels: labels{"app": app, "node": node}, OwnerReferences: r.appOwner()},
			Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{container}},
		}
		_, err := r.Client.CoreV1().Pods(r.apps).Create(r.t.Context(), pod, metav1.CreateOptions{})
		r.check(err)
	}
}

// appOwner is a controller that lets a pod be evicted, and makes no other.
func (r *rig) appOwner() []metav1.OwnerReference {
	r.t.Helper()
	namespace, err := r.Client.CoreV1().Namespaces().Get(r.t.Context(), r.apps, metav1.GetOptions{})
	r.check(err)
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID, Controller: new(true)}}
}

// protect gives a node's user the PodDisruptionBudget "keep", which allows no eviction until it is lifted.
func (r *rig) protect(node string) (lift func()) {
	r.t.Helper()
	budgets := r.Client.PolicyV1().PodDisruptionBudgets(r.apps)
	_, err := budgets.Create(r.t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "keep"},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)),
			Selector:     &metav1.LabelSelector{MatchLabels: labels{"app": "user", "node": node}},
		},
	}, metav1.CreateOptions{})
	r.check(err)
	// A pod that is not ready may be evicted whatever its budget says.
	r.eventually(func() error {
		budget, err := budgets.Get(r.t.Context(), "keep", metav1.GetOptions{})
		if err != nil {
			return err
		}
		return same("the budget's healthy pods", budget.Status.CurrentHealthy, 1)
	})
	return func() { r.check(budgets.Delete(r.t.Context(), "keep", metav1.DeleteOptions{})) }
}

func (r *rig) reboot(node string) { r.kubelets.Alter(node, (*kubelets.Host).Reboot) }

// refuseImage makes a driver image fail on the hosts.
func (r *rig) refuseImage(image string, nodes ...string) {
	for _, node := range nodes {
		r.kubelets.Alter(node, func(h *kubelets.Host) { h.BadImage = image })
	}
}
