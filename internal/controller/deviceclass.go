package controller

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

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

const (
	// classesKey is the only key of the DeviceClasses' queue.
	classesKey = "deviceClasses"
	// classResync is how soon a DeviceClass is repaired. They are not watched, since the cluster may lack the API.
	classResync = time.Minute
)

// deviceClasses serialises the writes, so that no class is deleted just as a DaemonSet is made for it.
type deviceClasses struct {
	sync.Mutex
	// synced is what the last sync that succeeded has seen to, and syncedAt when that began.
	synced   map[string]*resourcev1.DeviceClass
	syncedAt time.Time
	// unchangedBy has, by name, the last update whose dry run changed nothing. It includes the class's resourceVersion.
	unchangedBy map[string]*resourcev1.DeviceClass
}

const (
	errNoDRARights setupError = "hwrules has no rights for via: DRA; set the chart's dra.enabled to true, or add the kustomize component dra"
	errNoDRAAPI    setupError = "the cluster does not serve resource.k8s.io/v1; via: DRA needs Kubernetes 1.34 or later, with that API turned on"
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

// ensureClassOf comes before the DaemonSet of a DRA driver is written, so that no node is drained in a cluster without DRA.
func (l *leader) ensureClassOf(ctx context.Context, daemonSet *appsv1.DaemonSet) error {
	if !render.RunsDRADriver(daemonSet) {
		return nil
	}
	if !l.config.DRA {
		return errNoDRARights
	}
	failures, err := l.putDeviceClasses(ctx)
	return cmp.Or(err, failures[protocol.DRADriver(daemonSet.Labels[render.RuleLabel])])
}

// syncDeviceClasses is queued with every load of the documents, and so also when a DaemonSet has gone.
func (l *leader) syncDeviceClasses(ctx context.Context, _ string) error {
	l.classQueue.AddAfter(classesKey, classResync)
	failures, err := l.putDeviceClasses(ctx)
	if _, known := errors.AsType[setupError](err); known {
		// The status of the rules that need DRA says so.
		return nil
	}
	return errors.Join(append(slices.Collect(maps.Values(failures)), err)...)
}

// putDeviceClasses creates, repairs and deletes hwrules' classes. It makes no request if it has just seen to the same ones.
// The failures are by class, so that one does not hold the other rules.
func (l *leader) putDeviceClasses(ctx context.Context) (failures map[string]error, _ error) {
	l.classes.Lock()
	defer l.classes.Unlock()
	wanted, began := l.nodes.DeviceClasses(), time.Now()
	if equality.Semantic.DeepEqual(wanted, l.classes.synced) && began.Sub(l.classes.syncedAt) < classResync/2 {
		return nil, nil
	}
	l.classes.syncedAt = time.Time{}
	client := l.client.ResourceV1().DeviceClasses()
	list, err := client.List(ctx, metav1.ListOptions{})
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
			err := l.fenced(ctx, func(ctx context.Context) error { return client.Delete(ctx, class.Name, metav1.DeleteOptions{}) })
			if ignore(err, apierrors.IsNotFound) != nil {
				failures[class.Name] = fmt.Errorf("deleting DeviceClass %s: %w", class.Name, err)
			}
		}
	}
	for name, want := range wanted {
		if err := l.putDeviceClass(ctx, found[name], want); err != nil {
			failures[name] = fmt.Errorf("writing DeviceClass %s: %w", name, err)
		}
	}
	if len(failures) == 0 {
		l.classes.synced, l.classes.syncedAt = wanted, began
	}
	return failures, nil
}

func (l *leader) putDeviceClass(ctx context.Context, found, want *resourcev1.DeviceClass) error {
	client := l.client.ResourceV1().DeviceClasses()
	if found == nil {
		slog.Info("creating a DeviceClass", "deviceClass", want.Name)
		_, err := client.Create(ctx, want, metav1.CreateOptions{})
		return err
	}
	next := found.DeepCopy()
	next.Spec, next.Labels = want.Spec, overlay(found.Labels, want.Labels)
	same := func(class *resourcev1.DeviceClass) bool {
		return equality.Semantic.DeepEqual(class.Spec, found.Spec) && equality.Semantic.DeepEqual(class.Labels, found.Labels)
	}
	if same(next) || equality.Semantic.DeepEqual(next, l.classes.unchangedBy[want.Name]) {
		return nil
	}
	// An API server without extended resources drops that field, and only a dry run shows it.
	result, err := client.Update(ctx, next, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return err
	}
	if same(result) {
		l.classes.unchangedBy[want.Name] = next
		return nil
	}
	slog.Info("updating a DeviceClass", "deviceClass", want.Name)
	_, err = client.Update(ctx, next, metav1.UpdateOptions{})
	return err
}
