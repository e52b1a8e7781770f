package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	// patience is how long anything may take on an overloaded machine.
	patience = 5 * time.Minute
	// moment is how long something that must not happen is given to happen.
	moment = 2 * time.Second
)

// lean starts faster than the lab's default, with the controllers that these tests rely on.
var lean = lab.Options{
	APIServerArgs: []string{"--enable-priority-and-fairness=false"},
	Controllers:   []string{"daemonset-controller", "garbage-collector-controller", "serviceaccount-controller", "disruption-controller"},
}

// planes are the control planes that tests take turns on. Each is nil until it is first needed.
var planes = func() chan *lab.Cluster {
	free := make(chan *lab.Cluster, 5)
	for range cap(free) {
		free <- nil
	}
	return free
}()

var installations atomic.Int32

// rig is one test's installation of hwrules, with simulated kubelets. Its methods end the test on an error.
type rig struct {
	*lab.Cluster
	t *testing.T
	// namespace is the controller's, and apps is for other people's pods.
	namespace, apps string
	account         *lab.Identity
	controller      *lab.Controller
	kubelets        *kubelets.Fleet
	nodes           []string
}

// newRig waits for a control plane, and runs the controller on it with these flags.
func newRig(t *testing.T, flags ...string) *rig {
	r := install(t, borrowPlane(t))
	r.controller = r.startController(flags...)
	return r
}

// ownRig is newRig for a test that leaves its control plane unfit for others.
func ownRig(t *testing.T, flags ...string) *rig {
	t.Parallel()
	r := install(t, lab.New(t, lean))
	r.controller = r.startController(flags...)
	return r
}

func borrowPlane(t *testing.T) *lab.Cluster {
	t.Parallel()
	c := <-planes
	t.Cleanup(func() { planes <- c })
	if c == nil {
		var err error
		c, err = lab.Start(lean)
		lab.Check(t, err)
	}
	c.LogOnFailure(t)
	return c
}

func install(t *testing.T, c *lab.Cluster) *rig {
	n := installations.Add(1)
	r := &rig{Cluster: c, t: t, namespace: fmt.Sprint("hwrules-", n), apps: fmt.Sprint("apps-", n)}
	var err error
	r.account, err = c.InstallRBAC(t.Context(), r.namespace)
	r.check(errors.Join(err, c.CreateNamespace(t.Context(), r.apps)))
	r.kubelets = kubelets.Start(t.Context(), c.System.Client)
	t.Cleanup(r.uninstall)
	t.Cleanup(r.judgeDisruptions)
	return r
}

// uninstall leaves the control plane without nodes or pods, and without the Lease that would mark the next install as a second one.
func (r *rig) uninstall() {
	ctx, all := context.Background(), metav1.ListOptions{}
	if r.t.Failed() {
		for _, node := range r.nodes {
			progress, err := r.progress(node)
			r.t.Logf("%s: %s %v", node, progress, err)
		}
	}
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	r.check(errors.Join(
		r.Client.AppsV1().DaemonSets(r.namespace).DeleteCollection(ctx, now, all),
		r.Client.CoordinationV1().Leases(r.namespace).DeleteCollection(ctx, now, all),
		r.Client.CoreV1().Nodes().DeleteCollection(ctx, now, all),
		r.Client.CoreV1().Pods(r.namespace).DeleteCollection(ctx, now, all),
		r.Client.CoreV1().Pods(r.apps).DeleteCollection(ctx, now, all),
	))
}

// startController runs a replica with the chart's rights alone.
func (r *rig) startController(flags ...string) *lab.Controller {
	r.t.Helper()
	controller, err := r.StartController(r.account.Kubeconfig, r.namespace, flags...)
	r.check(err)
	r.t.Cleanup(controller.Kill)
	return controller
}

// restartController returns once the new process leads and has nothing left to do.
func (r *rig) restartController() {
	r.t.Helper()
	r.check(r.controller.Restart())
	r.settle()
}

// settle waits until the controller has done some work, and then none for a second. It returns how much it has done.
func (r *rig) settle() (reconciles float64) {
	r.t.Helper()
	since := time.Now()
	r.eventually(func() error {
		count, err := r.controller.Metric("hwrules_reconcile_duration_seconds_count")
		if count != reconciles {
			reconciles, since = count, time.Now()
		}
		if err != nil || count == 0 || time.Since(since) < time.Second {
			return errors.Join(err, errors.New("the controller has not settled"))
		}
		return nil
	})
	return reconciles
}

// step runs part of a story, and ends the story if it fails.
func (r *rig) step(name string, part func()) {
	lab.Step(&r.t, name, part)
}

func (r *rig) check(err error) {
	r.t.Helper()
	lab.Check(r.t, err)
}

// eventually waits until the checks pass together.
func (r *rig) eventually(checks ...func() error) {
	r.t.Helper()
	lab.Eventually(r.t, patience, together(checks))
}

// stays wants the checks to pass from now on, for a moment.
func (r *rig) stays(checks ...func() error) {
	r.t.Helper()
	lab.Consistently(r.t, moment, together(checks))
}

func together(checks []func() error) func() error {
	return func() error {
		for _, check := range checks {
			if err := check(); err != nil {
				return err
			}
		}
		return nil
	}
}
