package documents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/lastgood"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
)

// mark annotates the ConfigMaps that were just read with whether they are in force.
func (c *ConfigMaps) mark(ctx context.Context, configMaps []*corev1.ConfigMap, inForce *lastgood.State, diags diag.List) error {
	firstErrors := map[string]string{}
	for _, d := range slices.Backward(diags) {
		if file, _, _ := strings.Cut(d.File, "["); !d.Warning {
			firstErrors[file] = fmt.Sprintf("%.1000s", d)
		}
	}
	var errs []error
	for _, configMap := range configMaps {
		var marks []objects.Mark
		if objects.HoldsDocuments(configMap) {
			marks = objects.Marks(configMap, whyNotInForce(configMap, inForce, firstErrors))
		}
		// No mark is better than a stale one.
		errs = append(errs, c.putFirstThatFits(ctx, configMap, append(marks, nil)))
	}
	return errors.Join(errs...)
}

func (c *ConfigMaps) putFirstThatFits(ctx context.Context, configMap *corev1.ConfigMap, marks []objects.Mark) error {
	mark := marks[slices.IndexFunc(marks, func(mark objects.Mark) bool { return mark == nil || mark.Fits(configMap) })]
	patch := mark.Patch(configMap)
	if patch == nil {
		return nil
	}
	_, err := c.Client.Patch(ctx, configMap.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if kube.Ignore(err, kube.IsGone) != nil {
		return fmt.Errorf("annotating ConfigMap %s: %w", configMap.Name, err)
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
