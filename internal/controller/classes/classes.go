// Package classes keeps the DeviceClass of each rule with via: DRA.
package classes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"

	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/lease"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// resync is how soon a DeviceClass is repaired. They are not watched, since the cluster may lack the API.
const resync = time.Minute

// Reconciler is safe for concurrent use.
type Reconciler struct {
	Client resourceclient.DeviceClassInterface
	// Enabled says that the rights for DRA have been granted.
	Enabled bool
	Nodes   *nodecache.Cache
	Lease   *lease.Guard
	Requeue kube.Requeue

	// mu serialises the writes, so that no class is deleted just as a DaemonSet is made for it.
	mu sync.Mutex
	// synced is what the last sync that succeeded has seen to, and syncedAt when that began.
	synced   map[string]*resourcev1.DeviceClass
	syncedAt time.Time
	// unchangedBy has, by name, the last update whose dry run changed nothing. It includes the class's resourceVersion.
	unchangedBy sync.Map
}

const (
	errNoDRARights kube.SetupError = "hwrules has no rights for via: DRA; set the chart's dra.enabled to true, or add the kustomize component dra"
	errNoDRAAPI    kube.SetupError = "the cluster does not serve resource.k8s.io/v1; via: DRA needs Kubernetes 1.34 or later, with that API turned on"
)

func explainClassError(err error) error {
	switch {
	case apierrors.IsForbidden(err):
		return errNoDRARights
	case apierrors.IsNotFound(err):
		return errNoDRAAPI
	}
	return err
}

// Prepare comes before the DaemonSet of a DRA driver is written, so that no node is drained in a cluster without DRA.
func (r *Reconciler) Prepare(ctx context.Context, daemonSet *appsv1.DaemonSet) error {
	if !render.RunsDRADriver(daemonSet) {
		return nil
	}
	if !r.Enabled {
		return errNoDRARights
	}
	failures, err := r.putAll(ctx)
	return cmp.Or(err, failures[protocol.DRADriver(daemonSet.Labels[render.RuleLabel])])
}

// Sync is queued with every load of the documents, and so also when a DaemonSet has gone.
func (r *Reconciler) Sync(ctx context.Context) error {
	r.Requeue(resync)
	failures, err := r.putAll(ctx)
	if _, known := errors.AsType[kube.SetupError](err); known {
		// The status of the rules that need DRA says so.
		return nil
	}
	return errors.Join(append(slices.Collect(maps.Values(failures)), err)...)
}

// putAll creates, repairs and deletes hwrules' classes. It makes no request if it has just seen to the same ones.
// The failures are by class, so that one does not hold the other rules.
func (r *Reconciler) putAll(ctx context.Context) (failures map[string]error, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	wanted, began := r.Nodes.DeviceClasses(), time.Now()
	if equality.Semantic.DeepEqual(wanted, r.synced) && began.Sub(r.syncedAt) < resync/2 {
		return nil, nil
	}
	r.syncedAt = time.Time{}
	list, err := r.Client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, explainClassError(err)
	}
	found := map[string]*resourcev1.DeviceClass{}
	failures = map[string]error{}
	for i := range list.Items {
		class := &list.Items[i]
		found[class.Name] = class
		if wanted[class.Name] == nil && class.Labels[render.RuleLabel] != "" {
			slog.Info("deleting a DeviceClass that no rule needs", "deviceClass", class.Name)
			err := r.Lease.Fenced(ctx, func(ctx context.Context) error { return r.Client.Delete(ctx, class.Name, metav1.DeleteOptions{}) })
			if kube.Ignore(err, apierrors.IsNotFound) != nil {
				failures[class.Name] = fmt.Errorf("deleting DeviceClass %s: %w", class.Name, err)
			}
		}
	}
	for name, want := range wanted {
		if err := r.put(ctx, found[name], want); err != nil {
			failures[name] = fmt.Errorf("writing DeviceClass %s: %w", name, err)
		}
	}
	if len(failures) == 0 {
		r.synced, r.syncedAt = wanted, began
	}
	return failures, nil
}

func (r *Reconciler) put(ctx context.Context, found, want *resourcev1.DeviceClass) error {
	if found == nil {
		slog.Info("creating a DeviceClass", "deviceClass", want.Name)
		_, err := r.Client.Create(ctx, want, metav1.CreateOptions{})
		return err
	}
	next := found.DeepCopy()
	next.Spec, next.Labels = want.Spec, kube.Overlay(found.Labels, want.Labels)
	same := func(class *resourcev1.DeviceClass) bool {
		return equality.Semantic.DeepEqual(class.Spec, found.Spec) && equality.Semantic.DeepEqual(class.Labels, found.Labels)
	}
	if tried, _ := r.unchangedBy.Load(want.Name); same(next) || equality.Semantic.DeepEqual(next, tried) {
		return nil
	}
	// An API server without extended resources drops that field, and only a dry run shows it.
	result, err := r.Client.Update(ctx, next, metav1.UpdateOptions{DryRun: kube.DryRun})
	if err != nil {
		return err
	}
	if same(result) {
		r.unchangedBy.Store(want.Name, next)
		return nil
	}
	slog.Info("updating a DeviceClass", "deviceClass", want.Name)
	_, err = r.Client.Update(ctx, next, metav1.UpdateOptions{})
	return err
}
