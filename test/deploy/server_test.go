package deploy_test

import (
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/test/internal/lab"
)

func cluster(t *testing.T) *lab.Cluster {
	t.Helper()
	c := lab.Shared(t)
	for _, namespace := range []string{"default", "hwrules", lab.NFDNamespace} {
		lab.Check(t, c.CreateNamespace(t.Context(), namespace))
	}
	return c
}

// admit returns a pod as the API server would store it.
func admit(t *testing.T, c *lab.Cluster, namespace string, spec corev1.PodSpec) corev1.PodSpec {
	t.Helper()
	spec.ServiceAccountName = "default"
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: spec}
	pod, err := c.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	lab.Check(t, err)
	return pod.Spec
}

func TestTheAPIServerAcceptsEveryManifest(t *testing.T) {
	c := cluster(t)
	forms := map[string]string{
		"chart":             chart(t, "--set-file", "rules.conbee="+lab.Root("rules/conbee.yaml")),
		"kustomize":         kustomize(t, defaultOverlay),
		"kustomize sidecar": kustomize(t, sidecarOverlay),
		"NFD's chart":       nfdChart(t),
	}
	for _, path := range glob(t, "examples/workloads/*.yaml") {
		forms[path] = read(t, path)
	}
	for name, manifests := range forms {
		if err := c.Apply(manifests, "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(lab.Root(pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("%s matches nothing: %v", pattern, err)
	}
	for i, path := range paths {
		paths[i] = strings.TrimPrefix(path, lab.Root()+"/")
	}
	return paths
}

func TestTheSourceGetsNoToken(t *testing.T) {
	c := cluster(t)
	own, kustomized, helmed := sourcePods(t)
	for _, volume := range admit(t, c, "hwrules", own).Volumes {
		if volume.Projected != nil {
			t.Errorf("the source's own pod has the volume %s", volume.Name)
		}
	}
	for _, pod := range []corev1.PodSpec{kustomized, helmed} {
		pod = admit(t, c, lab.NFDNamespace, pod)
		_, workers := mounted(t, pod, pod.Containers[0], tokenDir)
		_, sidecars := mounted(t, pod, source(t, pod), tokenDir)
		if workers.Projected == nil || sidecars.Projected != nil {
			t.Errorf("the worker has %s and the sidecar %s, want a token for the worker alone", workers.Name, sidecars.Name)
		}
	}
}

func TestTheControllerMeetsRestrictedPodSecurity(t *testing.T) {
	c := cluster(t)
	lab.Check(t, c.CreateNamespace(t.Context(), "restricted"))
	_, err := c.Kubectl("label", "--overwrite", "namespace", "restricted", "pod-security.kubernetes.io/enforce=restricted")
	lab.Check(t, err)
	pod := admit(t, c, "restricted", controllerPod(t, chart(t)).Spec)
	expect(t, "read-only root", pod.Containers[0].SecurityContext.ReadOnlyRootFilesystem, new(true))
}

func TestAnInstalledControllerHasItsRightsAndNoMore(t *testing.T) {
	c := cluster(t)
	_, err := c.Helm("upgrade", "--install", "hwrules", lab.Root("deploy/chart"), "-n", "hwrules", "--set", "image="+image)
	lab.Check(t, err)
	t.Cleanup(func() {
		_, err := c.Helm("uninstall", "hwrules", "-n", "hwrules")
		lab.Check(t, err)
	})

	found, err := c.Kubectl("get", "deployment", "-n", "hwrules", "-o", "name",
		"-l", "app.kubernetes.io/name=hwrules,app.kubernetes.io/component=controller")
	lab.Check(t, err)
	expect(t, "what `hwrules uninstall` finds", found, "deployment.apps/hwrules-controller\n")

	type request = authorizationv1.ResourceAttributes
	const apps, leases, admission = appsv1.GroupName, "coordination.k8s.io", "admissionregistration.k8s.io"
	for _, right := range []struct {
		allowed bool
		request request
	}{
		{true, request{Verb: "patch", Resource: "nodes"}},
		{true, request{Verb: "list", Resource: "pods"}},
		{true, request{Verb: "create", Resource: "pods", Subresource: "eviction", Namespace: "default"}},
		{true, request{Verb: "create", Resource: "events", Namespace: "default"}},
		{true, request{Verb: "create", Resource: "pods", Namespace: "hwrules"}},
		{true, request{Verb: "update", Group: apps, Resource: "daemonsets", Namespace: "hwrules"}},
		{true, request{Verb: "update", Resource: "configmaps", Namespace: "hwrules", Name: "hwrules-devices"}},
		{true, request{Verb: "update", Resource: "configmaps", Namespace: "hwrules", Name: "hwrules-last-good"}},
		{true, request{Verb: "update", Group: leases, Resource: "leases", Namespace: "hwrules", Name: "hwrules-controller"}},
		{true, request{Verb: "patch", Resource: "configmaps", Namespace: "hwrules", Name: "hwrules-rules"}},
		{true, request{Verb: "update", Group: admission, Resource: "validatingwebhookconfigurations", Name: "hwrules-rules"}},
		{false, request{Verb: "update", Group: admission, Resource: "validatingwebhookconfigurations", Name: "another"}},
		{true, request{Verb: "update", Group: admission, Resource: "mutatingwebhookconfigurations", Name: "zz-hwrules-pods"}},
		{false, request{Verb: "update", Group: admission, Resource: "mutatingwebhookconfigurations", Name: "another"}},
		{false, request{Verb: "create", Group: admission, Resource: "mutatingwebhookconfigurations"}},
		{false, request{Verb: "delete", Resource: "nodes"}},
		{false, request{Verb: "create", Resource: "pods", Namespace: "default"}},
		{false, request{Verb: "delete", Resource: "pods", Namespace: "default"}},
		{false, request{Verb: "create", Resource: "pods", Subresource: "exec", Namespace: "hwrules"}},
		{false, request{Verb: "get", Resource: "secrets", Namespace: "hwrules"}},
		{false, request{Verb: "list", Resource: "configmaps", Namespace: "default"}},
		{false, request{Verb: "update", Resource: "configmaps", Namespace: "hwrules", Name: "hwrules-rules"}},
		{false, request{Verb: "update", Group: leases, Resource: "leases", Namespace: "hwrules", Name: "another"}},
	} {
		review, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:hwrules:hwrules-controller", ResourceAttributes: &right.request},
		}, metav1.CreateOptions{})
		lab.Check(t, err)
		expect(t, right.request.String(), review.Status.Allowed, right.allowed)
	}
}
