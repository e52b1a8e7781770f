package controller

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
)

// generationAnnotation holds the generation that the controller's last write gave a DaemonSet. The API server
// fills in defaults, so specs cannot be compared; but any edit by someone else raises the generation.
const generationAnnotation = "hwrules.io/generation"

// daemonSets puts all work on DaemonSets in one line, so that none is deleted as a node is being given it.
type daemonSets struct {
	mu sync.Mutex
	// intact maps the DaemonSets that were last found or made right to the rendering they were right by.
	intact map[string]*appsv1.DaemonSet
}

// ensureDaemonSets is syncDaemonSet for a node about to rely on them; it costs nothing when there is nothing to do.
func (l *leader) ensureDaemonSets(ctx context.Context, names []string) error {
	l.daemonSets.mu.Lock()
	defer l.daemonSets.mu.Unlock()
	for _, name := range names {
		if want, _ := l.fleet.wanted(name); want != nil && l.daemonSets.intact[name] != want {
			if err := l.putDaemonSet(ctx, want); err != nil {
				return err
			}
		}
	}
	return nil
}

// syncDaemonSet creates, repairs or deletes one DaemonSet.
func (l *leader) syncDaemonSet(ctx context.Context, name string) error {
	l.daemonSets.mu.Lock()
	defer l.daemonSets.mu.Unlock()
	want, needed := l.fleet.wanted(name)
	if want != nil {
		return l.putDaemonSet(ctx, want)
	}
	if needed {
		return nil
	}

	// A deleted driver daemon's rule stays in force only while a node runs it.
	defer l.documentQueue.Add(documentsKey)
	_, written := l.daemonSets.intact[name]
	delete(l.daemonSets.intact, name)
	found := cached[appsv1.DaemonSet](l.caches.daemonSets, l.namespace, name)
	if !written && (found == nil || found.DeletionTimestamp != nil || found.Labels[render.RevisionLabel] == "") {
		return nil
	}
	return l.fenced(ctx, func(ctx context.Context) error {
		err := l.client.AppsV1().DaemonSets(l.namespace).Delete(ctx, name, metav1.DeleteOptions{})
		if err == nil {
			slog.Info("deleted a DaemonSet that no node needs", "daemonSet", name)
		}
		return ignore(err, apierrors.IsNotFound)
	})
}

func (l *leader) putDaemonSet(ctx context.Context, want *appsv1.DaemonSet) error {
	if found := cached[appsv1.DaemonSet](l.caches.daemonSets, l.namespace, want.Name); found == nil || !matches(found, want) {
		delete(l.daemonSets.intact, want.Name)
		if err := l.writeDaemonSet(ctx, want); err != nil {
			if refused(err) {
				l.reportRejection(want, err)
			}
			return fmt.Errorf("writing DaemonSet %s: %w", want.Name, err)
		}
	}
	l.daemonSets.intact[want.Name] = want
	return nil
}

// writeDaemonSet goes by the API server rather than the cache, which may not have the last write yet.
func (l *leader) writeDaemonSet(ctx context.Context, want *appsv1.DaemonSet) error {
	client := l.client.AppsV1().DaemonSets(l.namespace)
	found, err := client.Get(ctx, want.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		fresh := want.DeepCopy()
		fresh.Annotations[generationAnnotation] = "1"
		if _, err = client.Create(ctx, fresh, metav1.CreateOptions{}); err == nil {
			slog.Info("created a DaemonSet", "daemonSet", want.Name)
		}
		return err
	}
	if err != nil || matches(found, want) {
		return err
	}

	slog.Info("updating a DaemonSet", "daemonSet", want.Name)
	found.Spec = *want.Spec.DeepCopy()
	found.Labels, found.Annotations = overlay(found.Labels, want.Labels), overlay(found.Annotations, want.Annotations)
	found.Annotations[generationAnnotation] = strconv.FormatInt(found.Generation+1, 10)
	if found, err = client.Update(ctx, found, metav1.UpdateOptions{}); err != nil || matches(found, want) {
		return err
	}
	// The spec was right all along, so the generation has not moved.
	found.Annotations[generationAnnotation] = strconv.FormatInt(found.Generation, 10)
	_, err = client.Update(ctx, found, metav1.UpdateOptions{})
	return err
}

func matches(found, want *appsv1.DaemonSet) bool {
	return found.Annotations[generationAnnotation] == strconv.FormatInt(found.Generation, 10) &&
		found.Spec.Template.Annotations[render.TemplateAnnotation] == want.Spec.Template.Annotations[render.TemplateAnnotation] &&
		maps.Equal(found.Labels, overlay(found.Labels, want.Labels)) &&
		maps.Equal(found.Annotations, overlay(found.Annotations, want.Annotations))
}

// overlay leaves other tools' keys in place.
func overlay(base, top map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, base)
	maps.Copy(merged, top)
	return merged
}

// reportRejection makes a rule that the API server will not take count as broken input.
func (l *leader) reportRejection(daemonSet *appsv1.DaemonSet, err error) {
	rule := daemonSet.Labels[render.RuleLabel]
	message := fmt.Sprintf("the API server refuses its DaemonSet: %.700s", err.Error())
	if l.fleet.reject(daemonSet.Name, message) {
		file := l.fleet.fileOf(rule)
		l.tellFile(file, "Rejected", fmt.Sprintf("%s: rule %s: %s", file, rule, message))
	}
}
