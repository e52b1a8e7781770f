package kubelets

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/controller/removal"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// holdPod keeps a deleted pod until its process has ended, as a kubelet does.
const holdPod = `{"metadata": {"finalizers": ["lab.hwrules.io/running"]}}`

// Controllers runs a process for each pod of the controller's Deployment, with the pod's arguments and its account.
type Controllers struct {
	Cluster   *lab.Cluster
	Namespace string
	// WebhookPort is on the loopback. Zero gives each process a port of its own.
	WebhookPort int
	// Args override the pods'.
	Args []string

	running map[types.UID]*lab.Process
}

// Run goes on until the test ends.
func (c Controllers) Run(t *testing.T) {
	binary, err := lab.Binary("hwrules-controller")
	lab.Check(t, err)
	c.running = map[types.UID]*lab.Process{}
	ended := make(chan struct{})
	t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			if err := c.sync(ctx, binary); err != nil && ctx.Err() == nil {
				t.Log("will try again to run the controller's pods:", err)
			}
		}
	}()
}

func (c Controllers) sync(ctx context.Context, binary string) error {
	pods := c.Cluster.System.Client.CoreV1().Pods(c.Namespace)
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: removal.ControllerSelector})
	if err != nil {
		return err
	}
	for _, pod := range list.Items {
		var podErr error
		switch process := c.running[pod.UID]; {
		case pod.DeletionTimestamp == nil && process == nil && pod.Spec.NodeName != "":
			if _, podErr = pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(holdPod), metav1.PatchOptions{}); podErr == nil {
				c.running[pod.UID], podErr = c.start(ctx, binary, &pod)
			}
		case pod.DeletionTimestamp == nil:
		case process != nil && process.Running():
			podErr = process.Signal(syscall.SIGTERM)
		case len(pod.Finalizers) > 0:
			_, podErr = pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
		}
		err = errors.Join(err, podErr)
	}
	return err
}

func (c Controllers) start(ctx context.Context, binary string, pod *corev1.Pod) (*lab.Process, error) {
	account, err := c.Cluster.ServiceAccount(ctx, c.Namespace, pod.Spec.ServiceAccountName)
	if err != nil {
		return nil, err
	}
	container := pod.Spec.Containers[0]
	args := slices.Concat(container.Args, []string{"--image", container.Image, "--kubeconfig", account.Kubeconfig, "--namespace", c.Namespace, "--listen", lab.Loopback(lab.FreePort())})
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--webhook-listen") }) {
		args = append(args, "--webhook-listen", lab.Loopback(cmp.Or(c.WebhookPort, lab.FreePort())))
	}
	return c.Cluster.Run(lab.Command{Name: "hwrules-controller", Path: binary, Args: append(args, c.Args...)})
}

// ControllerLogs returns those of the controllers that a cluster has run, the oldest first.
func ControllerLogs(c *lab.Cluster) (running, ended []string) {
	for _, p := range c.Processes() {
		if p.Name == "hwrules-controller" && p.Running() {
			running = append(running, p.Log())
		} else if p.Name == "hwrules-controller" {
			ended = append(ended, p.Log())
		}
	}
	return running, ended
}
