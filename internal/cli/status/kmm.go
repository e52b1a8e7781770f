package status

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/cli/lint"
)

type kmmModule struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ Tolerations []corev1.Toleration }
}

// kmmWarnings is empty where there is no KMM, or the user may not list its Modules.
func (c *observer) kmmWarnings(ctx context.Context) (warnings []string) {
	var modules struct{ Items []kmmModule }
	data, err := c.Discovery().RESTClient().Get().AbsPath("apis", lint.KMMGroup, "v1beta1", "modules").SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil || json.Unmarshal(data, &modules) != nil {
		return nil
	}
	for _, module := range modules.Items {
		if warning := lint.KMMWarning(module.Metadata.Namespace+"/"+module.Metadata.Name, module.Spec.Tolerations); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}
