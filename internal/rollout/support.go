package rollout

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// whyUnsupported says what a node lacks for a revision, or returns nil. A version that the node does not report counts as good.
// A runtime without CDI would start the containers without their devices, and nothing in the API says whether it is turned on.
func whyUnsupported(node *corev1.Node, rev *revision.Revision) *cause {
	if !rev.ViaDRA() {
		return nil
	}
	info := node.Status.NodeInfo
	runtime, runtimeVersion, _ := strings.Cut(info.ContainerRuntimeVersion, "://")
	switch {
	case olderThan(info.KubeletVersion, "1.34"):
		return new(because(state.NoDRA, "via: DRA needs Kubernetes 1.34 or later, and the kubelet is %.40s; upgrade it, or use the device plugin", info.KubeletVersion))
	case runtime == "containerd" && olderThan(runtimeVersion, "1.7.2"):
		return new(because(state.NoDRA, "via: DRA needs a runtime with CDI, which containerd %.40s lacks; upgrade it, or use the device plugin", runtimeVersion))
	case node.Labels[label.CDI] == "true" || runtime == "" || runtime == "cri-o":
		return nil
	case runtime != "containerd":
		return new(because(state.NoDRA, "via: DRA needs a runtime with CDI; turn that on in %.40s, and label the node %s=true", runtime, label.CDI))
	case olderThan(runtimeVersion, "2.0"):
		return new(because(state.NoDRA, "via: DRA needs CDI, which is off by default in containerd 1.7; set enable_cdi = true there, and label the node %s=true", label.CDI))
	}
	return nil
}

func olderThan(text, least string) bool {
	parsed, err := version.ParseGeneric(text)
	return err == nil && parsed.LessThan(version.MustParseGeneric(least))
}
