package documents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/lastgood"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
)

// mark annotates the ConfigMaps that were just read with whether they are in force.
func (r *Reconciler) mark(ctx context.Context, configMaps []*corev1.ConfigMap, superseded map[string]string, diags diag.List) error {
	firstErrors := map[string]string{}
	for _, d := range slices.Backward(diags) {
		if file, _, _ := strings.Cut(d.File, "["); !d.Warning {
			firstErrors[file] = fmt.Sprintf("%.1000s", d)
		}
	}
	waiting, err := r.ConfigMaps.supersede(ctx, configMaps, superseded)
	errs, doubtedSince := []error{err}, map[string]time.Time{}
	for _, configMap := range configMaps {
		var patch []byte
		switch name := configMap.Name; {
		case superseded[name] != "" || waiting[name] || objects.IsSuperseded(configMap):
		case !objects.HoldsDocuments(configMap):
			patch = objects.ClearPatch(configMap)
		default:
			problem := whyNotInForce(configMap, r.stored, firstErrors)
			marks := objects.Marks(configMap, problem)
			// One commit's ConfigMaps arrive one by one, and the first may name a document of the last. Flux would fail at once.
			if problem != "" && !objects.IsMarkedBroken(configMap) {
				doubtedSince[name] = cmp.Or(r.doubtedSince[name], r.Now())
				if left := doubtedSince[name].Add(r.Settle).Sub(r.Now()); left > 0 {
					marks = nil
					r.Requeue(left)
				}
			}
			patch = firstThatFits(configMap, marks).Patch(configMap)
		}
		errs = append(errs, kube.Ignore(r.ConfigMaps.patch(ctx, configMap.Name, patch), kube.IsGone))
	}
	r.doubtedSince = doubtedSince
	return errors.Join(errs...)
}

// supersede takes the label off earlier versions. Where that fails, the successor must wait for its mark, or it would no longer pass for the later.
func (c *ConfigMaps) supersede(ctx context.Context, configMaps []*corev1.ConfigMap, successors map[string]string) (waiting map[string]bool, _ error) {
	waiting = map[string]bool{}
	var errs []error
	for _, configMap := range configMaps {
		successor := successors[configMap.Name]
		if successor == "" {
			continue
		}
		if err := c.patch(ctx, configMap.Name, objects.SupersedePatch(configMap, successor)); err != nil {
			waiting[successor] = true
			errs = append(errs, kube.Ignore(err, kube.IsGone))
		} else {
			slog.Info("a ConfigMap is superseded, and has lost its label", "configMap", configMap.Name, "by", successor)
		}
	}
	return waiting, errors.Join(errs...)
}

// firstThatFits returns nil if none does, since no mark is better than a stale one.
func firstThatFits(configMap *corev1.ConfigMap, marks []objects.Mark) objects.Mark {
	for _, mark := range marks {
		if mark.Fits(configMap) {
			return mark
		}
	}
	return nil
}

// patch does nothing with an empty one.
func (c *ConfigMaps) patch(ctx context.Context, name string, patch []byte) error {
	if patch == nil {
		return nil
	}
	if _, err := c.Client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("annotating ConfigMap %s: %w", name, err)
	}
	return nil
}

// whyNotInForce returns the first error that keeps one of a ConfigMap's files out of force, or "".
func whyNotInForce(configMap *corev1.ConfigMap, inForce *lastgood.State, firstErrors map[string]string) string {
	for _, file := range objects.Files(configMap) {
		if !inForce.Holds(file) {
			return cmp.Or(firstErrors[file.Name], file.Name+" is not in force; `hwrules status` says why")
		}
	}
	return ""
}
