package deploy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// asPodOn returns a client with the token that a pod on the node would get. For "", the token is bound to nothing.
func asPodOn(t *testing.T, c *lab.Cluster, node, account string) rest.Interface {
	t.Helper()
	lab.Check(t, c.Apply(fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: %s}}", account, lab.NFDNamespace)))
	request := &authenticationv1.TokenRequest{}
	if node != "" {
		pod, err := c.Client.CoreV1().Pods(lab.NFDNamespace).Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-"},
			Spec:       corev1.PodSpec{NodeName: node, ServiceAccountName: account, Containers: []corev1.Container{{Name: "c", Image: "i"}}},
		}, metav1.CreateOptions{})
		lab.Check(t, err)
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name}
	}
	granted, err := c.Client.CoreV1().ServiceAccounts(lab.NFDNamespace).CreateToken(t.Context(), account, request, metav1.CreateOptions{})
	lab.Check(t, err)
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = granted.Status.Token
	return kubernetes.NewForConfigOrDie(config).Discovery().RESTClient()
}

// nfdAccounts names the ServiceAccounts of nfd-worker, and those of NFD's other programs, as its manifests and its chart do.
func nfdAccounts(t *testing.T) (workers, others []string) {
	t.Helper()
	workers = []string{"node-feature-discovery-worker"}
	others = []string{"vendor-worker"}
	for _, manifests := range []string{kustomize(t, sidecarOverlay), nfdChart(t)} {
		for _, account := range objectsOf[corev1.ServiceAccount](t, manifests, "ServiceAccount") {
			if strings.HasSuffix(account.Name, "-worker") {
				workers = append(workers, account.Name)
			} else {
				others = append(others, account.Name)
			}
		}
	}
	expect(t, "names of the worker's account", len(workers), 3)
	return workers, others
}

func TestAWorkerWritesOnlyTheFeaturesOfItsOwnNode(t *testing.T) {
	c := lab.New(t, lab.Options{Controllers: []string{"serviceaccount-controller"}})
	lab.Check(t, c.CreateNamespace(t.Context(), lab.NFDNamespace))
	// The policy comes before NFD's CRD, as it may in an install.
	lab.Check(t, c.Apply(read(t, "deploy/kustomize/admission-policy/admission-policy.yaml")))
	crds := lab.NFDDeployment("base/nfd-crds/nfd-api-crds.yaml")
	for _, command := range [][]string{
		{"apply", "-f", crds}, {"wait", "--for=condition=Established", "-f", crds},
		{"create", "clusterrole", "features", "--verb=*", "--resource=nodefeatures.nfd.k8s-sigs.io"},
		{"create", "clusterrolebinding", "features", "--clusterrole=features", "--group=system:serviceaccounts"},
	} {
		_, err := c.Kubectl(command...)
		lab.Check(t, err)
	}

	const path = "/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/" + lab.NFDNamespace + "/nodefeatures"
	labels := func(node string) string {
		return fmt.Sprintf(`"labels": {"nfd.node.kubernetes.io/node-name": %q}`, node)
	}
	features := func(name, node string) string {
		return fmt.Sprintf(`{"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeature", "metadata": {"name": %q, "namespace": %q, %s}, "spec": {}}`,
			name, lab.NFDNamespace, labels(node))
	}
	for _, node := range []string{"own", "other", "new"} {
		lab.Check(t, c.AddNode(t.Context(), node, nil))
	}
	lab.Check(t, c.Apply(features("own", "own")+features("other", "other")))

	try := func(request *rest.Request) error {
		return request.Param("dryRun", metav1.DryRunAll).Do(t.Context()).Error()
	}
	create := func(as rest.Interface, name, node string) error {
		return try(as.Post().AbsPath(path).Body([]byte(features(name, node))))
	}
	update := func(as rest.Interface, name, node string) error {
		return try(as.Patch(types.MergePatchType).AbsPath(path, name).Body([]byte(`{"metadata": {` + labels(node) + `}, "spec": {"labels": {"a": "b"}}}`)))
	}
	remove := func(as rest.Interface, name string) error { return try(as.Delete().AbsPath(path, name)) }
	refusal := func(err error) error {
		if !strings.Contains(fmt.Sprint(err), "may write only the NodeFeature of the node") {
			return fmt.Errorf("the answer is %w, want the policy's refusal", err)
		}
		return nil
	}

	workers, others := nfdAccounts(t)
	for _, account := range workers {
		worker := asPodOn(t, c, "own", account)
		// The policy takes a moment to come into force.
		lab.Eventually(t, time.Minute, func() error { return refusal(remove(worker, "other")) })
		for what, err := range map[string]error{
			"creating its own":          create(asPodOn(t, c, "new", account), "new", "new"),
			"updating its own":          update(worker, "own", "own"),
			"deleting its own":          remove(worker, "own"),
			"creating another's":        refusal(create(worker, "extra", "other")),
			"taking another's name":     refusal(create(worker, "new", "own")),
			"updating another's":        refusal(update(worker, "other", "other")),
			"taking over another's":     refusal(update(worker, "other", "own")),
			"giving its own to another": refusal(update(worker, "own", "other")),
			"acting outside any pod":    update(asPodOn(t, c, "", account), "other", "other"),
		} {
			if err != nil {
				t.Errorf("%s, %s: %v", account, what, err)
			}
		}
	}
	for _, account := range others {
		as := asPodOn(t, c, "own", account)
		if err := errors.Join(create(as, "extra", "other"), remove(as, "other")); err != nil {
			t.Errorf("%s: %v", account, err)
		}
	}
}
