package sim

import (
	"context"
	"errors"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/stage"
)

// The API server, as each reconciler sees it. A call that no reconciler should make ends in the embedded nil interface.

var (
	anyKind     = schema.GroupResource{}
	errNotFound = apierrors.NewNotFound(anyKind, "")
	errExists   = apierrors.NewAlreadyExists(anyKind, "")
	errConflict = apierrors.NewConflict(anyKind, "", errors.New("it has changed"))
	errRefused  = apierrors.NewForbidden(anyKind, "", errors.New("a policy says no"))
	errNoAnswer = errors.New("the connection is lost")
)

// leaseRenewed is the time on the Lease's own clock, which stands still for a leader that keeps renewing.
var leaseRenewed = time.Unix(1, 0)

type leaseAPI struct {
	kube.Client[coordinationv1.Lease]
	w *world
}

func (a leaseAPI) Get(context.Context, string, metav1.GetOptions) (*coordinationv1.Lease, error) {
	return &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: &a.w.controller.identity, RenewTime: &metav1.MicroTime{Time: leaseRenewed}}}, nil
}

type eventAPI struct {
	record.EventRecorder
	w *world
}

func (a eventAPI) Event(_ runtime.Object, _, reason, _ string) {
	a.w.events = append(a.w.events, reason)
}

type nodeAPI struct {
	kube.Client[corev1.Node]
	c *controller
}

func (a nodeAPI) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Node, error) {
	return a.c.w.node(name).object, nil
}

func (a nodeAPI) Patch(ctx context.Context, name string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Node, error) {
	w, n := a.c.w, a.c.w.node(name)
	a.c.checkLeads(n, "written the node")
	if w.policy.refusesNodeWrites {
		return nil, errRefused
	}
	_, fenced := ctx.Deadline()
	switch stored := w.send(&write{node: n, patch: patch, fenced: fenced}, a.c.fate); {
	case a.c.fate.losesAnswer():
		return nil, errNoAnswer
	case !stored:
		return nil, errConflict
	case fenced && w.sabotage.overlookGrants:
		return nil, errRefused
	}
	return n.object, nil
}

type ownPodAPI struct {
	kube.Client[corev1.Pod]
	c *controller
}

func (a ownPodAPI) Create(_ context.Context, object *corev1.Pod, options metav1.CreateOptions) (*corev1.Pod, error) {
	w := a.c.w
	if w.policy.refusesPods {
		return nil, errRefused
	}
	if len(options.DryRun) > 0 {
		return object, nil
	}
	n := w.node(objects.NodeOf(object))
	a.c.checkLeads(n, "created a pod")
	if n.podNamed(object.Name) != nil {
		return nil, errExists
	}
	created := &task{Operation: render.Operation(object.Labels[render.TaskLabel]), Rule: object.Labels[render.RuleLabel]}
	w.checkTask(n, created)
	w.addPod(n, &pod{task: created}, object.ObjectMeta, object.Spec)
	return object, nil
}

func (a ownPodAPI) Delete(_ context.Context, name string, options metav1.DeleteOptions) error {
	w := a.c.w
	n, p := w.findPod(name)
	if p == nil {
		return errNotFound
	}
	a.c.checkLeads(n, "deleted a pod")
	if seen := options.Preconditions; seen != nil && *seen.ResourceVersion != p.object.ResourceVersion {
		return errConflict
	}
	if p.revision != nil {
		w.checkStop(n, p)
		w.checkReplacement(n, p)
	}
	w.terminate(p)
	return nil
}

type allPodAPI struct{ c *controller }

func (a allPodAPI) OnNode(_ context.Context, name, version string) (*corev1.PodList, error) {
	n := a.c.w.node(name)
	n.podLists++
	if a.c.fate == overtaken {
		a.c.watchNode(n)
	}
	pods := n.podObjects()
	if version == "0" {
		pods = a.c.views[name].pods
	}
	list := &corev1.PodList{}
	for _, pod := range pods {
		list.Items = append(list.Items, *pod)
	}
	return list, nil
}

func (a allPodAPI) ClaimDrivers(_ context.Context, pods []*corev1.Pod, _ map[types.UID][]string) (map[types.UID][]string, error) {
	drivers := map[types.UID][]string{}
	for _, object := range pods {
		if _, p := a.c.w.findPod(object.Name); p.holdsClaim() {
			drivers[object.UID] = []string{"plugin.hwrules.io"}
		}
	}
	return drivers, nil
}

func (a allPodAPI) Evict(_ context.Context, eviction *policyv1.Eviction) error {
	w := a.c.w
	n, p := w.findPod(eviction.Name)
	switch {
	case p == nil || p.object.UID != *eviction.DeleteOptions.Preconditions.UID:
		return errNotFound
	case n.protected:
		refusal := apierrors.NewTooManyRequests("", 0)
		refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget infer needs 1 healthy pod"}}
		return refusal
	case len(eviction.DeleteOptions.DryRun) > 0:
		return nil
	}
	a.c.checkLeads(n, "evicted a pod")
	w.checkEviction(n)
	w.checkVictim(n, p)
	w.logf("%s: evict %s", n.name, eviction.Name)
	w.terminate(p)
	return nil
}

// daemonSet is a stored one, with the revision that it carries.
type daemonSet struct {
	object   *appsv1.DaemonSet
	revision *revision.Revision
}

type daemonSetAPI struct {
	kube.Client[appsv1.DaemonSet]
	c *controller
}

func (a daemonSetAPI) Get(_ context.Context, name string, _ metav1.GetOptions) (*appsv1.DaemonSet, error) {
	if found := a.c.w.daemonSets[name]; found != nil {
		return found.object.DeepCopy(), nil
	}
	return nil, errNotFound
}

func (a daemonSetAPI) Create(_ context.Context, object *appsv1.DaemonSet, options metav1.CreateOptions) (*appsv1.DaemonSet, error) {
	w := a.c.w
	switch {
	case w.policy.refusesDaemonSets:
		return nil, errRefused
	case w.daemonSets[object.Name] != nil:
		return nil, errExists
	case len(options.DryRun) > 0:
		return object, nil
	case w.policy.losesDaemonSets:
		return nil, errNoAnswer
	}
	rev, err := objects.Revision(object)
	must(err)
	object.Generation = 1
	w.daemonSets[object.Name] = &daemonSet{revision: rev}
	return a.store(object), nil
}

func (a daemonSetAPI) Update(_ context.Context, object *appsv1.DaemonSet, _ metav1.UpdateOptions) (*appsv1.DaemonSet, error) {
	if a.c.w.policy.refusesDaemonSets {
		return nil, errRefused
	}
	if !maps.Equal(object.Spec.Template.Annotations, a.c.w.daemonSets[object.Name].object.Spec.Template.Annotations) {
		object.Generation++
	}
	return a.store(object).DeepCopy(), nil
}

func (a daemonSetAPI) store(object *appsv1.DaemonSet) *appsv1.DaemonSet {
	w := a.c.w
	w.nextSerial()
	w.formerLeaderWroteDaemonSet = w.formerLeaderWroteDaemonSet || a.c != w.controller
	w.storeDaemonSet(object)
	return object
}

func (w *world) storeDaemonSet(object *appsv1.DaemonSet) {
	w.daemonSets[object.Name].object = object
	w.controller.watchDaemonSet(object, false)
}

func (a daemonSetAPI) Delete(_ context.Context, name string, _ metav1.DeleteOptions) error {
	w := a.c.w
	found := w.daemonSets[name]
	if found == nil {
		return errNotFound
	}
	delete(w.daemonSets, name)
	w.controller.watchDaemonSet(found.object, true)
	return nil
}

type configMapAPI struct {
	kube.Client[corev1.ConfigMap]
	w *world
}

func (a configMapAPI) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.ConfigMap, error) {
	if found := a.w.configMaps.Named(name); found != nil {
		return found.DeepCopy(), nil
	}
	return nil, errNotFound
}

func (a configMapAPI) Create(ctx context.Context, object *corev1.ConfigMap, _ metav1.CreateOptions) (*corev1.ConfigMap, error) {
	return a.Update(ctx, object, metav1.UpdateOptions{})
}

func (a configMapAPI) Update(_ context.Context, object *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	if a.w.policy.refusesConfigMaps {
		return nil, errRefused
	}
	a.w.putConfigMap(object)
	return object, nil
}

func (w *world) putConfigMap(object *corev1.ConfigMap) {
	object.Namespace, object.ResourceVersion = namespace, w.nextSerial()
	must(w.configMaps.Update(object))
	w.controller.queues.documents.Add("")
}

// stages is the record as `hwrules status` would read it.
func (w *world) stages() stage.Record {
	stored, err := objects.ReadInForce(w.configMaps.Named(objects.LastGood))
	must(errors.Join(err, stored.StagesErr))
	return stored.Stages
}

// loseLastGood restarts the controller in a cluster that lacks the last good copies, and lets it wait for them.
func (w *world) loseLastGood() {
	must(w.configMaps.Delete(w.configMaps.Named(objects.LastGood)))
	w.files = ruleFiles{}
	w.restartController()
	w.pass(deleteGrace)
}
