package webhook

import (
	"context"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/pkg/rule"
)

const (
	// resync is how soon the configuration is repaired. It is not watched, since that would take more rights.
	resync = 5 * time.Second
	// earlyPodTime is how long after the webhook has come to cover more pods some of those may still have slipped past it.
	earlyPodTime = 3 * resync
)

const errNoPodWebhook kube.SetupError = "hwrules cannot set up the webhook that follow needs; apply the chart's webhook.yaml again, or set webhook.enabled to false"

// Keeper has the API server send the webhook those pods that can get a followed device. Only the leader runs one.
type Keeper struct {
	Client kubernetes.Interface
	// Revisions returns those that have a DaemonSet.
	Revisions func() []*revision.Revision
	// ReplaceEarlyPods is given a test for the pods that have slipped past the webhook.
	ReplaceEarlyPods func(context.Context, func(*corev1.Pod) bool) error
	Requeue          kube.Requeue

	// mu serialises the writes of the configuration, so that none puts back an older list.
	mu sync.Mutex
	// byDocuments is what the rules in force follow, and the earlier editions that pools still run.
	byDocuments Followed
	// inForce was last written, and covered more than its predecessor at widenedAt.
	inForce   Followed
	widenedAt time.Time
}

// Follow does not wait for a node to run a rule, since a pod that is made before its device comes needs the webhook too.
func (k *Keeper) Follow(documents []*ruleset.Document) {
	var followed Followed
	for _, d := range documents {
		if d.Kind == rule.Kind {
			followed = followed.With(d.Name, d.Rule.Spec.Expose)
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.byDocuments = followed
	k.Requeue(0)
}

// Prepare comes before a DaemonSet is written, so that no node offers a followed device while new pods keep MKNOD.
func (k *Keeper) Prepare(ctx context.Context, daemonSet *appsv1.DaemonSet) error {
	rev, err := objects.Revision(daemonSet)
	if err != nil || rev.Expose == nil || !rev.Expose.Follow {
		return err
	}
	return k.put(ctx)
}

// Sync repairs the configuration.
func (k *Keeper) Sync(ctx context.Context) error {
	k.Requeue(resync)
	return k.put(ctx)
}

func (k *Keeper) put(ctx context.Context) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	followed := k.byDocuments
	for _, rev := range k.Revisions() {
		followed = followed.With(rev.Rule, rev.Expose)
	}
	err := SendPods(ctx, k.Client, followed)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("%w: %w", errNoPodWebhook, err)
	}
	if err != nil {
		return err
	}
	if !k.inForce.Includes(followed) {
		k.widenedAt = time.Now()
	}
	if k.inForce = followed; time.Since(k.widenedAt) > earlyPodTime {
		return nil
	}
	return k.ReplaceEarlyPods(ctx, followed.WouldChange)
}
