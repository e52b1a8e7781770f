package removal

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/controller/kube"
)

// fate is what has become of an install's manifests.
type fate int

const (
	// installed is also that of a controller which is restarted, upgraded or scaled to zero.
	installed fate = iota
	// withoutController may be a removal half done, or only a Deployment that is being replaced.
	withoutController
	// removed lacks both the Deployment and its account.
	removed
	// namespaceEnding cannot be taken back, and Kubernetes itself deletes the DaemonSets.
	namespaceEnding
)

// fate counts an object as gone once its deletion has begun, since a tool may wait for this very pod before it ends that.
func (i Install) fate(ctx context.Context) (fate, error) {
	namespace, err := i.CoreV1().Namespaces().Get(ctx, i.Namespace, metav1.GetOptions{})
	if err != nil {
		return installed, err
	}
	if namespace.DeletionTimestamp != nil {
		return namespaceEnding, nil
	}
	list, err := i.AppsV1().Deployments(i.Namespace).List(ctx, metav1.ListOptions{LabelSelector: ControllerSelector})
	if err != nil || slices.ContainsFunc(list.Items, func(d appsv1.Deployment) bool { return d.DeletionTimestamp == nil }) {
		return installed, err
	}
	if has, err := i.hasAccount(ctx); has || err != nil {
		return withoutController, err
	}
	return removed, nil
}

func (i Install) hasAccount(ctx context.Context) (bool, error) {
	account, err := i.CoreV1().ServiceAccounts(i.Namespace).Get(ctx, controllerAccount, metav1.GetOptions{})
	return err == nil && account.DeletionTimestamp == nil, kube.Ignore(err, apierrors.IsNotFound)
}
