package deploy_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// wholeChart returns the folder of the chart that has NFD's in it.
func wholeChart(t *testing.T) string {
	t.Helper()
	lab.Check(t, lab.Installed("nfd"))
	out := t.TempDir()
	_, err := lab.Output(exec.Command("make", "-C", lab.Root(), "chart", "OUT="+out))
	lab.Check(t, err)
	return filepath.Join(out, "chart")
}

func refusal(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(stderr(err), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestWithoutNFDTheWholeChartIsTheClones(t *testing.T) {
	manifests, err := renderChart(t, wholeChart(t), "--include-crds")
	lab.Check(t, err)
	expect(t, "manifests", manifests, chart(t))
}

func TestTheChartsNFDRunsOnTaintedNodesAndPrunesNothing(t *testing.T) {
	whole := wholeChart(t)
	manifests, err := renderChart(t, whole, "--set", "nfd.enabled=true")
	lab.Check(t, err)

	worker := object[appsv1.DaemonSet](t, manifests, "DaemonSet", "hwrules-nfd-worker").Spec.Template.Spec
	source := object[appsv1.DaemonSet](t, manifests, "DaemonSet", "hwrules-source").Spec.Template.Spec
	expect(t, "the worker's tolerations", worker.Tolerations, source.Tolerations)
	expect(t, "the worker's nodes", worker.NodeSelector, source.NodeSelector)
	master := object[appsv1.Deployment](t, manifests, "Deployment", "hwrules-nfd-master").Spec.Template.Spec
	for _, key := range []string{label.StartingTaint, label.DrainingTaint, corev1.TaintNodeUnschedulable} {
		expect(t, "the master tolerates "+key, slices.ContainsFunc(master.Tolerations, func(t corev1.Toleration) bool { return t.Key == key }), true)
	}

	pruning, err := renderChart(t, whole, "--set", "nfd.enabled=true,nfd.postDeleteCleanup=true")
	lab.Check(t, err)
	expect(t, "it prunes by default", strings.Contains(manifests, "-prune"), false)
	expect(t, "it prunes when asked", strings.Contains(pruning, "-prune"), true)

	_, err = renderChart(t, whole, "--set", "nfd.enabled=true,startupTaint=example.com/new")
	refusal(t, err, "add {key: example.com/new, operator: Exists}")
	_, err = renderChart(t, whole, "--set", "nfd.enabled=true,startupTaint=example.com/new,nfd.master.tolerations[0].key=example.com/new")
	lab.Check(t, err)
}

func TestTheChartInstallsNoSecondNFD(t *testing.T) {
	c, whole := lab.New(t, lab.Options{}), wholeChart(t)
	lab.Check(t, errors.Join(c.CreateNamespace(t.Context(), "hwrules"), c.CreateNamespace(t.Context(), lab.NFDNamespace)))
	upgrade := func(chart string, args ...string) error {
		_, err := c.Helm(append([]string{"upgrade", "--install", "hwrules", chart, "-n", "hwrules", "--set", "image=" + image}, args...)...)
		return err
	}
	hasOwnNFD := func() bool {
		names, err := c.Kubectl("get", "daemonsets", "-n", "hwrules", "-o", "name")
		lab.Check(t, err)
		return strings.Contains(names, "nfd")
	}

	// An earlier release's values say nothing of NFD.
	earlier := filepath.Join(t.TempDir(), "chart")
	_, err := lab.Output(exec.Command("cp", "-RL", lab.Root("deploy/chart"), earlier))
	values, _, found := strings.Cut(read(t, "deploy/chart/values.yaml"), "\nnfd:")
	expect(t, "the values have nfd", found, true)
	lab.Check(t, errors.Join(err, os.WriteFile(filepath.Join(earlier, "values.yaml"), []byte(values), 0o644), upgrade(earlier)))
	refusal(t, upgrade(whole, "--reuse-values", "--set", "nfd.enabled=true"), "--reset-then-reuse-values")
	lab.Check(t, upgrade(whole, "--reuse-values"))
	expect(t, "NFD after --reuse-values", hasOwnNFD(), false)

	refusal(t, upgrade(whole, "--set", "nfd.enabled=true"), "helm show crds")
	crds, err := c.Helm("show", "crds", whole)
	lab.Check(t, errors.Join(err, c.Apply(crds, "--server-side")))

	theirs := []string{"-k", lab.NFDDeployment("overlays/default")}
	kubectl := func(args ...string) {
		_, err := c.Kubectl(args...)
		lab.Check(t, err)
	}
	kubectl(append([]string{"apply"}, theirs...)...)
	refusal(t, upgrade(whole, "--set", "nfd.enabled=true"), "already has NFD, as DaemonSet node-feature-discovery/nfd-worker")
	kubectl("delete", "daemonsets,deployments", "--all", "-n", lab.NFDNamespace)
	lab.Check(t, upgrade(whole, "--set", "nfd.enabled=true"))
	expect(t, "NFD once the other has gone", hasOwnNFD(), true)

	// One that comes later must not block upgrades.
	kubectl(append([]string{"apply"}, theirs...)...)
	lab.Check(t, upgrade(whole, "--reset-then-reuse-values"))
	expect(t, "NFD after an upgrade", hasOwnNFD(), true)

	// The policy holds this worker to its node, as it does others. Only from 1.31 can a token name a node without a pod.
	if !lab.KubernetesAtLeast(t, "1.31") {
		return
	}
	lab.Check(t, c.AddNode(t.Context(), "a", nil))
	worker, err := c.ServiceAccountOn(t.Context(), "a", "hwrules", "hwrules-nfd-worker")
	lab.Check(t, err)
	lab.Eventually(t, time.Minute, func() error {
		err := c.Apply(`{apiVersion: nfd.k8s-sigs.io/v1alpha1, kind: NodeFeature, metadata: {name: b, namespace: hwrules}, spec: {}}`,
			"--kubeconfig", worker.Kubeconfig, "--dry-run=server", "--validate=false")
		if err == nil || !strings.Contains(err.Error(), "only the NodeFeature of the node") {
			return fmt.Errorf("writing another node's features gave %w", err)
		}
		return nil
	})
}
