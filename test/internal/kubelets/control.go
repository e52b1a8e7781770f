package kubelets

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	// ControlNode is the node of [StartControlNode].
	ControlNode = "control"
	controller  = "hwrules-controller"
)

// DevicesOnly keeps an install's Deployments and Jobs off a Fleet's node, where no program would run.
var DevicesOnly = corev1.Taint{Key: "example.com/devices", Effect: corev1.TaintEffectNoSchedule}

// controlKubelet runs the controller's pods as processes. Only its own goroutine touches it.
type controlKubelet struct {
	*lab.Cluster
	binary  string
	started map[types.UID]*container
}

type container struct {
	*lab.Process
	ip string
	// ready is the pod's readiness probe, if it has one.
	ready       func() error
	terminating bool
}

// terminate gives the program until the end of its pod's grace period.
func (c *container) terminate(deadline time.Time) error {
	if time.Now().After(deadline) {
		c.Kill()
	} else if !c.terminating {
		c.terminating = true
		return c.Signal(syscall.SIGTERM)
	}
	return nil
}

// StartControlNode adds a node that runs the real controller for each pod that asks for it, with the pod's arguments,
// environment and ServiceAccount, on a loopback address of the pod's own. Its other pods are only reported as ready.
func StartControlNode(t *testing.T, c *lab.Cluster) {
	t.Helper()
	binary, err := lab.Binary(controller)
	lab.Check(t, errors.Join(err, c.AddNode(t.Context(), ControlNode, map[string]string{label.Scanned: "true"})))
	k := &controlKubelet{Cluster: c, binary: binary, started: map[types.UID]*container{}}
	var running sync.WaitGroup
	running.Go(func() {
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			if err := k.sync(ctx); err != nil && ctx.Err() == nil {
				t.Logf("the kubelet of %s will try again: %v", ControlNode, err)
			}
		}, 500*time.Millisecond)
	})
	t.Cleanup(running.Wait)
}

func (k *controlKubelet) sync(ctx context.Context) error {
	list, err := k.System.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + ControlNode})
	if err != nil {
		return err
	}
	for _, pod := range list.Items {
		err = errors.Join(err, k.syncPod(ctx, &pod))
	}
	return err
}

func (k *controlKubelet) syncPod(ctx context.Context, pod *corev1.Pod) error {
	pods := k.System.Client.CoreV1().Pods(pod.Namespace)
	if pod.DeletionTimestamp != nil {
		if c := k.started[pod.UID]; c != nil && c.Running() {
			return c.terminate(pod.DeletionTimestamp.Time)
		}
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	}
	next, ready := pod.DeepCopy(), corev1.ConditionTrue
	next.Status.Phase = corev1.PodRunning
	if slices.Equal(pod.Spec.Containers[0].Command, []string{"/" + controller}) {
		c, err := k.container(ctx, pod)
		if err != nil {
			return err
		}
		next.Status.PodIP, next.Status.PodIPs = c.ip, []corev1.PodIP{{IP: c.ip}}
		if !c.Running() || c.ready != nil && c.ready() != nil {
			ready = corev1.ConditionFalse
		}
		if !c.Running() && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
			if next.Status.Phase = corev1.PodSucceeded; c.Wait() != 0 {
				next.Status.Phase = corev1.PodFailed
			}
		}
	}
	next.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
	if equality.Semantic.DeepEqual(pod.Status, next.Status) {
		return nil
	}
	_, err := pods.UpdateStatus(ctx, next, metav1.UpdateOptions{})
	return err
}

// container starts a pod's program, unless it has been started.
func (k *controlKubelet) container(ctx context.Context, pod *corev1.Pod) (*container, error) {
	if c := k.started[pod.UID]; c != nil {
		return c, nil
	}
	account, err := k.ServiceAccount(ctx, pod.Namespace, pod.Spec.ServiceAccountName)
	if err != nil {
		return nil, err
	}
	// The serial number of a port is as good as any for an address.
	serial, spec := lab.FreePort(), pod.Spec.Containers[0]
	c := &container{ip: fmt.Sprintf("127.1.%d.%d", serial/256, serial%256)}
	command := lab.Command{Name: pod.Name, Path: k.binary, Args: []string{"--kubeconfig=" + account.Kubeconfig}}
	if spec.ReadinessProbe != nil {
		probe := spec.ReadinessProbe.HTTPGet
		i := slices.IndexFunc(spec.Ports, func(port corev1.ContainerPort) bool { return port.Name == probe.Port.StrVal })
		address := fmt.Sprint(c.ip, ":", spec.Ports[i].ContainerPort)
		command.Args, c.ready = append(command.Args, "--listen="+address), lab.HTTPReady("http://"+address+probe.Path)
	}
	// The pods share the lab's network, so none may listen on every address.
	replacements := []string{"listen=:", "listen=" + c.ip + ":"}
	for _, variable := range spec.Env {
		value := valueOf(variable, pod)
		command.Env = append(command.Env, variable.Name+"="+value)
		replacements = append(replacements, "$("+variable.Name+")", value)
	}
	for _, arg := range spec.Args {
		command.Args = append(command.Args, strings.NewReplacer(replacements...).Replace(arg))
	}
	if c.Process, err = k.Run(command); err != nil {
		return nil, err
	}
	k.started[pod.UID] = c
	return c, nil
}

var annotationField = regexp.MustCompile(`^metadata\.annotations\['(.+)'\]$`)

func valueOf(variable corev1.EnvVar, pod *corev1.Pod) string {
	if variable.ValueFrom == nil {
		return variable.Value
	}
	field := variable.ValueFrom.FieldRef.FieldPath
	if key := annotationField.FindStringSubmatch(field); key != nil {
		return pod.Annotations[key[1]]
	}
	return map[string]string{"metadata.namespace": pod.Namespace, "metadata.name": pod.Name, "spec.nodeName": pod.Spec.NodeName}[field]
}
