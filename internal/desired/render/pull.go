package render

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// addPull fills in a pod that pulls a revision's images. Kubernetes can only do that by starting a container of each.
// An image may have no shell, so each runs a copy of hwrules-apply, which exits at once.
func addPull(pod *corev1.PodSpec, rev *revision.Revision, o Options) {
	spec := protocol.Spec{Rule: rev.Rule}
	pod.InitContainers = []corev1.Container{asNobody(hwrulesContainer(copyContainer, protocol.CommandCopy, spec, o), copyMount)}

	// The images must be pulled with the credentials and the policies of the real pod.
	user := userTemplate(rev).Spec
	pod.ImagePullSecrets = user.ImagePullSecrets
	pod.ServiceAccountName, pod.DeprecatedServiceAccount = user.ServiceAccountName, user.DeprecatedServiceAccount
	policies := map[string]corev1.PullPolicy{}
	if rev.Effects().HasInstaller {
		user.Containers = append(user.Containers, installer(rev))
	}
	if test := rev.Test; test != nil {
		user.Containers = slices.Concat(user.Containers, test.Spec.InitContainers, test.Spec.Containers)
		pod.ImagePullSecrets = slices.Concat(pod.ImagePullSecrets, test.Spec.ImagePullSecrets)
	}
	for _, c := range containers(&user) {
		policies[c.Image] = c.ImagePullPolicy
	}

	for i, image := range rev.PodImages() {
		c := hwrulesContainer(fmt.Sprint(namePrefix, "pull-", i+1), protocol.CommandExit, spec, o)
		c.Image, c.ImagePullPolicy, c.Command[0] = image, cmp.Or(policies[image], rev.ImagePullPolicy), protocol.CopyDir+protocol.Binary
		pod.Containers = append(pod.Containers, asNobody(c, readOnly(copyMount)))
	}
}
