package controller

import (
	"context"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/controller/webhook"
	"github.com/hwrules/hwrules/pkg/rule"
)

const (
	// podWebhookKey is the only key of its queue.
	podWebhookKey = "podWebhook"
	// podWebhookResync is how soon the configuration is repaired. It is not watched, since that would take more rights.
	podWebhookResync = 5 * time.Second
	// earlyPodTime is how long after the webhook has come to cover more pods some of those may still have slipped past it.
	earlyPodTime = 3 * podWebhookResync
)

const errNoPodWebhook setupError = "hwrules cannot set up the webhook that follow needs; apply the chart's webhook.yaml again, or set webhook.enabled to false"

// podWebhook serialises the writes of the configuration, so that none puts back an older list.
type podWebhook struct {
	sync.Mutex
	// byDocuments is what the rules in force follow, and the earlier editions that pools still run.
	byDocuments webhook.Followed
	// inForce was last written, and covered more than its predecessor at widenedAt.
	inForce   webhook.Followed
	widenedAt time.Time
}

// followDocuments does not wait for a node to run a rule, since a pod that is made before its device comes needs the webhook too.
func (l *leader) followDocuments(documents []*ruleset.Document) {
	var followed webhook.Followed
	for _, d := range documents {
		if d.Kind == rule.Kind {
			followed = followed.With(d.Name, d.Rule.Spec.Expose)
		}
	}
	l.podWebhook.Lock()
	defer l.podWebhook.Unlock()
	l.podWebhook.byDocuments = followed
	l.podWebhookQueue.Add(podWebhookKey)
}

// ensureWebhookFor comes before a DaemonSet is written, so that no node offers a followed device while new pods keep MKNOD.
func (l *leader) ensureWebhookFor(ctx context.Context, daemonSet *appsv1.DaemonSet) error {
	rev, err := objects.Revision(daemonSet)
	if err != nil || l.config.WebhookListen == "" || rev.Expose == nil || !rev.Expose.Follow {
		return err
	}
	return l.putPodWebhook(ctx)
}

func (l *leader) syncPodWebhook(ctx context.Context, _ string) error {
	l.podWebhookQueue.AddAfter(podWebhookKey, podWebhookResync)
	return l.putPodWebhook(ctx)
}

func (l *leader) putPodWebhook(ctx context.Context) error {
	l.podWebhook.Lock()
	defer l.podWebhook.Unlock()
	followed := l.podWebhook.byDocuments
	for _, rev := range l.nodes.Revisions() {
		followed = followed.With(rev.Rule, rev.Expose)
	}
	err := webhook.SendPods(ctx, l.client, followed)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("%w: %w", errNoPodWebhook, err)
	}
	if err != nil {
		return err
	}
	if !l.podWebhook.inForce.Includes(followed) {
		l.podWebhook.widenedAt = time.Now()
	}
	if l.podWebhook.inForce = followed; time.Since(l.podWebhook.widenedAt) > earlyPodTime {
		return nil
	}
	return ignore(l.recoverer.ReplaceEarlyPods(ctx, followed.WouldChange), isGone)
}
