package deploy_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/test/internal/lab"
)

const labelJob = "hwrules-label-namespace"

// runLabelJob plays the kubelet for the Job's pod: it runs the pod's command with the pod's rights.
func runLabelJob(t *testing.T, c *lab.Cluster, namespace string) {
	t.Helper()
	pods := c.Client.CoreV1().Pods(namespace)
	var pod corev1.Pod
	lab.Eventually(t, time.Minute, func() error {
		job, err := c.Client.BatchV1().Jobs(namespace).Get(t.Context(), labelJob, metav1.GetOptions{})
		if err != nil || job.Spec.Template.Spec.Containers[0].Image != image {
			return errors.Join(err, errors.New("there is no Job of this image"))
		}
		list, err := pods.List(t.Context(), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(job.Spec.Selector)})
		if err != nil || len(list.Items) == 0 {
			return errors.Join(err, errors.New("the Job has no pod"))
		}
		pod = list.Items[0]
		return nil
	})
	account, err := c.ServiceAccount(t.Context(), namespace, pod.Spec.ServiceAccountName)
	lab.Check(t, err)
	program, err := lab.Binary(strings.TrimPrefix(pod.Spec.Containers[0].Command[0], "/"))
	lab.Check(t, err)
	run := func(args ...string) error {
		_, err := lab.Output(exec.Command(program, append(pod.Spec.Containers[0].Args, append(args, "--kubeconfig", account.Kubeconfig)...)...))
		return err
	}
	refusal(t, run("--namespace=default"), "forbidden")
	lab.Check(t, run())
	_, err = pods.Patch(t.Context(), pod.Name, types.MergePatchType, []byte(`{"status": {"phase": "Succeeded"}}`), metav1.PatchOptions{}, "status")
	lab.Check(t, err)
}

func TestHelmLabelsOnlyANamespaceThatItCreates(t *testing.T) {
	c := lab.New(t, lab.Options{APIServerArgs: []string{"--admission-control-config-file=" + lab.Root("test/deploy/testdata/restricted-by-default.yaml")}})
	helm := func(namespace string, args ...string) (string, error) {
		return c.Helm(append([]string{"install", "hwrules", lab.Root("deploy/chart"), "-n", namespace, "--create-namespace", "--set", "image=" + image}, args...)...)
	}
	uninstall := func(namespace string) {
		_, err := c.Helm("uninstall", "hwrules", "-n", namespace)
		lab.Check(t, err)
	}
	source := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: object[appsv1.DaemonSet](t, chart(t), "DaemonSet", "hwrules-source").Spec.Template.Spec}
	admitSource := func(namespace string) error {
		_, err := c.Client.CoreV1().Pods(namespace).Create(t.Context(), source, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}

	lab.Check(t, c.CreateNamespace(t.Context(), "shared"))
	notes, err := helm("shared")
	lab.Check(t, err)
	expect(t, "the notes say how to label it", strings.Contains(notes, "kubectl label namespace shared"), true)
	if err := admitSource("shared"); err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
		t.Errorf("in a namespace that was there before, the source's pod gave %v", err)
	}
	uninstall("shared")

	// The first attempt makes the namespace, and its Job never runs.
	_, err = helm("fresh", "--set", "image=mistyped", "--timeout", "1s")
	refusal(t, err, "pre-install")
	uninstall("fresh")

	installed := make(chan error, 1)
	go func() {
		_, err := helm("fresh")
		installed <- err
	}()
	runLabelJob(t, c, "fresh")
	lab.Check(t, errors.Join(<-installed, admitSource("fresh")))
	left, err := c.Kubectl("get", "jobs,serviceaccounts,roles,rolebindings", "-n", "fresh", "-o", "name")
	lab.Check(t, err)
	expect(t, "the Job or its rights are left", strings.Contains(left, labelJob), false)
}
