package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// syncNode takes one node one step: DaemonSets first, then its state, and only then what that state permits.
func (l *leader) syncNode(ctx context.Context, name string) error {
	if l.fleet.claimLapsed(name) {
		if err := l.refresh(ctx, name); err != nil {
			return err
		}
		l.fleet.dropClaim(name)
	}
	seen, known := l.fleet.node(name)
	if !known {
		return nil
	}
	node := seen.Node

	in, err := l.gather(ctx, seen)
	if err != nil {
		return err
	}
	s, err := l.fleet.decide(in)
	if errors.Is(err, state.ErrNewer) {
		l.tell(node, rollout.Event{Warning: true, Reason: "UnknownState", Message: err.Error() + "; the node is left alone"})
		return nil
	}
	if err != nil || s == nil {
		return err
	}

	if s.next != nil {
		if stored, err := l.storeNode(ctx, node, s, seen.State.Disruption == nil && s.State.Disruption != nil); !stored {
			return err
		}
	} else if s.inDoubt {
		// The write that may yet land could take back what the stored state permits.
		l.nodeQueue.AddAfter(name, claimLifetime/4)
		return nil
	} else if len(s.Delete) > 0 {
		// A pod that is deleted for being outdated must not come back from the same template.
		if err := l.ensureDaemonSets(ctx, s.daemonSets); err != nil {
			return err
		}
	}
	for _, event := range s.Events {
		l.tell(node, event)
	}
	if s.RequeueAfter > 0 {
		l.nodeQueue.AddAfter(name, s.RequeueAfter)
	}
	if len(s.Delete)+len(s.pods)+len(s.Evict) == 0 {
		l.fleet.noteRefusals(name, nil)
		return nil
	}
	return l.fenced(ctx, func(ctx context.Context) error {
		return errors.Join(l.deletePods(ctx, s.Delete), l.createPods(ctx, node, s.pods), l.evictPods(ctx, name, s.Evict))
	})
}

// storeNode writes the node's next state, and reports whether it is stored. If not, the node is planned again.
func (l *leader) storeNode(ctx context.Context, node *corev1.Node, s *step, takesSlot bool) (bool, error) {
	// A claim is dropped only if no write at all can be on its way.
	notSent := func(err error) (bool, error) {
		if !s.inDoubt {
			l.fleet.dropClaim(node.Name)
		}
		return false, err
	}
	// A paused leader's watches catch up one by one, so even a current node may have been planned by old pods.
	if err := l.checkTenure(); err != nil {
		return notSent(err)
	}
	if err := l.ensureDaemonSets(ctx, s.daemonSets); err != nil {
		return notSent(err)
	}
	patch, err := rollout.Patch(node, s.next)
	if err != nil {
		return notSent(err)
	}

	var stored *corev1.Node
	sent := false
	send := func(ctx context.Context) (err error) {
		sent = true
		stored, err = l.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}
	if takesSlot {
		err = l.fenced(ctx, send)
	} else {
		err = send(ctx)
	}
	switch {
	case !sent:
		return notSent(err)
	case err == nil:
		slog.Debug("node updated", "node", node.Name, "state", stored.Annotations[label.StateAnnotation])
		l.fleet.confirm(stored)
		return true, nil
	case apierrors.IsConflict(err):
		return false, l.refresh(ctx, node.Name)
	case apierrors.IsNotFound(err):
		return false, nil
	case refused(err):
		return notSent(fmt.Errorf("updating the node: %w", err))
	}
	return false, fmt.Errorf("updating the node: %w", err)
}

func (l *leader) refresh(ctx context.Context, name string) error {
	node, err := l.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return ignore(err, apierrors.IsNotFound)
	}
	l.fleet.confirm(node)
	return nil
}

// tell logs an event and records it on the node.
func (l *leader) tell(node *corev1.Node, event rollout.Event) {
	kind, level := corev1.EventTypeNormal, slog.LevelInfo
	if event.Warning {
		kind, level = corev1.EventTypeWarning, slog.LevelWarn
	}
	slog.Log(context.Background(), level, event.Message, "node", node.Name, "reason", event.Reason)
	l.recorder.Event(node, kind, event.Reason, event.Message)
}

// refused reports whether the API server looked at a request and said no.
func refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// ignore drops the errors that only mean the wish has come true some other way.
func ignore(err error, harmless ...func(error) bool) error {
	if slices.ContainsFunc(harmless, func(is func(error) bool) bool { return is(err) }) {
		return nil
	}
	return err
}
