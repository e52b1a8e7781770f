package lint

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/label"
)

// KMMGroup is the API group of Kernel Module Management's Modules.
const KMMGroup = "kmm.sigs.x-k8s.io"

// KMMWarning returns "" for a Module that tolerates the taints which hwrules causes. KMM unloads any other from a node that has one,
// so a rule that waits for the module would keep the taint there for ever.
func KMMWarning(module string, tolerations []corev1.Toleration) string {
	var lacking []string
	for _, key := range []string{label.DrainingTaint, label.StartingTaint, corev1.TaintNodeUnschedulable} {
		taint := &corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}
		if !slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), taint, false) }) {
			lacking = append(lacking, fmt.Sprintf("{key: %s, operator: Exists}", key))
		}
	}
	if len(lacking) == 0 {
		return ""
	}
	return fmt.Sprintf("KMM takes Module %s off a node that hwrules drains or starts; add %s to its tolerations", module, strings.Join(lacking, ", "))
}

// KMMWarnings checks the Modules among the files.
func KMMWarnings(files []yamldoc.File) (diags diag.List) {
	for _, file := range files {
		for _, module := range file.Objects(KMMGroup, "Module") {
			var tolerations []corev1.Toleration
			if written := yamldoc.Field(yamldoc.Field(module, "spec"), "tolerations"); written != nil {
				yamldoc.DecodeNode(file.Name, written, &tolerations) // Errors are for the API server to report.
			}
			if warning := KMMWarning(yamldoc.Text(yamldoc.Field(yamldoc.Field(module, "metadata"), "name")), tolerations); warning != "" {
				diags.Warnf(yamldoc.At(file.Name, module), "%s", warning)
			}
		}
	}
	return diags
}
