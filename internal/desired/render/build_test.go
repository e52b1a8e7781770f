package render

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

const building = `{"driver": {"kernel": "6.1.0", "modules": [{"name": "m"}], "build": {
	"image": "builder:1", "source": {"path": "/src"}, "env": {"FLAGS": "$(HOME)"}, "sign": {"secret": "mok"}, "arch": "amd64"}}}`

func TestTheBuilderGetsNeitherTheKeyNorTheHostsFiles(t *testing.T) {
	critical := options
	critical.PriorityClass = DefaultPriorityClass
	pod := Pod(Task{Operation: Build, Node: "n", Rule: "r", Revision: parse(t, building)}, critical).Spec
	check(t, "priority class", "", pod.PriorityClassName)
	check(t, "containers", []string{"hwrules-prepare", "hwrules-compile CHOWN", "hwrules-keep"}, rights(pod))
	check(t, "token", new(false), pod.AutomountServiceAccountToken)

	builder := pod.InitContainers[1]
	mounts := map[string]bool{}
	for _, mount := range builder.VolumeMounts {
		mounts[mount.MountPath] = mount.ReadOnly
	}
	check(t, "whether each of its mounts is read-only", map[string]bool{"/hwrules-bin": true, "/host/usr": true, "/host/usr/local": true, "/hwrules-output": false}, mounts)
	check(t, "its image", "builder:1", builder.Image)
	check(t, "its last variable, as the kubelet must get it", "$$(HOME)", builder.Env[len(builder.Env)-1].Value)
	spec, err := protocol.ParseSpec(builder.Env[0].Value)
	check(t, "error", nil, err)
	check(t, "source", "/src", spec.Recipe.Source.Path)
	check(t, "the Secret", "mok", pod.Volumes[0].Secret.SecretName)
}

// The lab's crun makes the directory itself, and runc does not.
func TestAHostGetsTheUsrLocalThatTheBuilderCovers(t *testing.T) {
	pod := Pod(Task{Operation: Build, Node: "n", Rule: "r", Revision: parse(t, building)}, options).Spec
	check(t, "whether the kubelet makes it", true, slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
		return v.HostPath != nil && v.HostPath.Path == "/usr/local" && *v.HostPath.Type == corev1.HostPathDirectoryOrCreate
	}))
}

func TestTheRulesOwnPodNeedsNeitherTheBuilderNorTheKey(t *testing.T) {
	pod := DaemonSet(parse(t, building), options).Spec.Template.Spec
	check(t, "containers", []string{"hwrules-apply SYS_MODULE", "hwrules-watch"}, rights(pod))
	check(t, "image", options.Image, pod.InitContainers[0].Image)
	for _, volume := range pod.Volumes {
		check(t, volume.Name+" is a Secret", false, volume.Secret != nil)
	}
}
