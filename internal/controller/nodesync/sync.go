// Package nodesync carries out the planner's decision for one node. It is the only writer of nodes. Start reading at Reconciler.sync.
package nodesync

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/controller/daemonsets"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/lease"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/controller/ownpods"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// Reconciler may sync many nodes at once, but each only in one goroutine at a time.
type Reconciler struct {
	Client     kube.Client[corev1.Node]
	AllPods    PodAPI
	Namespace  string
	Nodes      *nodecache.Cache
	Watched    ownpods.Store
	OwnPods    ownpods.Writer
	DaemonSets *daemonsets.Reconciler
	Drains     *Drains
	Lease      *lease.Guard
	Events     kube.Events
	Queue      kube.Queue
	Now        func() time.Time
	// ErrorsChanged is called when the cache's NodeErrors are to be published again.
	ErrorsChanged func()
}

// NeedsPerson reports whether an error will not end by itself.
func NeedsPerson(err error) bool { return kube.Refused(err) || errors.Is(err, rollout.ErrPanic) }

// Sync syncs a node, and keeps any error that needs a person for `hwrules status`.
func (r *Reconciler) Sync(ctx context.Context, name string) error {
	err := r.sync(ctx, name)
	message := ""
	if err != nil {
		if !NeedsPerson(err) {
			return err
		}
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		message = fmt.Sprintf("%.700s", firstLine)
	}
	if r.Nodes.SetNodeError(name, message) {
		r.ErrorsChanged()
		if node, known := r.Nodes.Node(name); known && message != "" {
			r.Events.OnNode(node.Node, rollout.Event{Warning: true, Reason: "SyncFailed", Message: message})
		}
	}
	return err
}

// sync moves a node one step on: it plans, stores the node's next state, and only then does what that state permits.
func (r *Reconciler) sync(ctx context.Context, name string) error {
	if r.Nodes.PendingWriteExpired(name) {
		if err := r.rereadNode(ctx, name); err != nil {
			return err
		}
		r.Nodes.DropPendingWrites(name)
	}
	node, known := r.Nodes.Node(name)
	if !known {
		return nil
	}

	for _, event := range r.Nodes.TakeLostDevices(name) {
		r.Events.OnNode(node.Node, event)
	}
	plan, err := r.decide(ctx, node)
	if errors.Is(err, state.ErrNewer) {
		r.Events.OnNode(node.Node, rollout.Event{Warning: true, Reason: "UnknownState", Message: err.Error() + "; the node is left alone"})
		return nil
	}
	if err != nil || plan == nil {
		return err
	}

	accepted, err := r.dryRunPlan(ctx, plan)
	if !accepted {
		// Recording a pod's refusal has queued the node again, and an error does so too.
		r.Nodes.Abandon(name, plan)
		return err
	}

	switch {
	case plan.Next != nil:
		stored, err := r.storeNode(ctx, node, plan)
		if !stored {
			return err
		}
	case plan.EarlierWritePending:
		// An earlier patch may still land and free the slot, so no pod is evicted or started yet.
		r.Queue.AddAfter(name, nodecache.PendingWriteLifetime/4)
		return nil
	case len(plan.Delete) > 0:
		// A pod that is deleted for being outdated must not come back from the same template.
		if err := r.DaemonSets.Ensure(ctx, plan.DaemonSets); err != nil {
			return err
		}
	}
	return r.act(ctx, node.Node, plan)
}

// decide plans a node, and if it would take a slot, does so again with all its pods. So only a node whose turn has come costs a list.
func (r *Reconciler) decide(ctx context.Context, node rollout.Node) (*nodecache.Plan, error) {
	in, err := r.plannerInput(ctx, node)
	if err != nil {
		return nil, err
	}
	plan, err := r.Nodes.Decide(in)
	if plan == nil || !plan.NeedsPods {
		return plan, err
	}
	defer r.Nodes.Unreserve(node.Name)
	if in, err = r.listedInput(ctx, node); err != nil {
		return nil, err
	}
	return r.Nodes.Decide(in)
}

// dryRunPlan tries each new DaemonSet before the pods, so that a fault in a rule's template is reported on the rule's file.
func (r *Reconciler) dryRunPlan(ctx context.Context, plan *nodecache.Plan) (accepted bool, err error) {
	for _, pod := range plan.DryRunPods {
		if pod.Kind.Operation != "" {
			continue
		}
		if err := r.DaemonSets.DryRun(ctx, render.DaemonSetName(pod.Kind.Rule, pod.Kind.Revision)); err != nil {
			return false, err
		}
	}
	return r.OwnPods.DryRun(ctx, plan.DryRunPods...)
}

// act does what a plan calls for once its state is stored.
func (r *Reconciler) act(ctx context.Context, node *corev1.Node, plan *nodecache.Plan) error {
	for _, event := range plan.Events {
		r.Events.OnNode(node, event)
	}
	if plan.RequeueAfter > 0 {
		r.Queue.AddAfter(node.Name, plan.RequeueAfter)
	}
	if len(plan.Obstacles) > 0 {
		r.Drains.add(node.Name, nil)
	}
	if len(plan.Delete)+len(plan.Pods)+len(plan.Evict) == 0 {
		r.Nodes.SetEvictionErrors(node.Name, nil)
		return nil
	}
	return r.Lease.Fenced(ctx, func(ctx context.Context) error {
		return errors.Join(
			r.OwnPods.Delete(ctx, plan.Delete),
			r.OwnPods.Create(ctx, plan.Pods),
			r.Drains.evict(ctx, node.Name, plan.Evict, plan.EvictionErrors),
		)
	})
}

// storeNode writes the plan's DaemonSets and then the node, and reports whether the node is known to be stored.
// Decide has already charged the ledger for the write.
func (r *Reconciler) storeNode(ctx context.Context, node rollout.Node, plan *nodecache.Plan) (bool, error) {
	notWritten := func(err error) (bool, error) {
		r.Nodes.Abandon(node.Name, plan)
		return false, err
	}
	// After a pause, the watches catch up one by one. So even an up-to-date node may have been planned with stale pods.
	if err := r.Lease.Check(); err != nil {
		return notWritten(err)
	}
	if err := r.DaemonSets.Ensure(ctx, plan.DaemonSets); err != nil {
		return notWritten(err)
	}

	var stored *corev1.Node
	sent := false
	send := func(ctx context.Context) (err error) {
		sent = true
		stored, err = r.Client.Patch(ctx, node.Name, types.MergePatchType, objects.NodePatch(node.Node, plan.Next), metav1.PatchOptions{})
		return err
	}
	var err error
	if plan.Grants {
		err = r.Lease.Fenced(ctx, send)
	} else {
		err = send(ctx)
	}
	switch {
	case !sent:
		return notWritten(err)
	case err == nil:
		slog.Debug("node updated", "node", node.Name, "state", stored.Annotations[label.StateAnnotation])
		r.Nodes.Confirm(stored)
		return true, nil
	case apierrors.IsConflict(err):
		return false, r.rereadNode(ctx, node.Name)
	case apierrors.IsNotFound(err):
		return false, nil
	case kube.Refused(err):
		r.Nodes.RefuseWrite(node.Name, plan)
		return notWritten(fmt.Errorf("the API server refuses to update it: %w", err))
	}
	// The outcome is unknown, so the write stays pending.
	return false, fmt.Errorf("updating the node: %w", err)
}

// rereadNode gives the cache the node's current version, without waiting for the watch.
func (r *Reconciler) rereadNode(ctx context.Context, name string) error {
	node, err := r.Client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return kube.Ignore(err, apierrors.IsNotFound)
	}
	r.Nodes.Confirm(node)
	return nil
}
