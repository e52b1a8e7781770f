package render

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// namePrefix starts the names of hwrules' containers and volumes.
const namePrefix = "hwrules-"

const (
	copyContainer   = namePrefix + "copy"
	exposeContainer = namePrefix + "expose"
)

// defaultResources has no limits, because decompressing a large module takes far more memory than anything else does.
var defaultResources = corev1.ResourceRequirements{Requests: corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("1m"),
	corev1.ResourceMemory: resource.MustParse("16Mi"),
}}

// IsOwnContainer reports whether a container is one of hwrules', rather than a user's or an injected one.
func IsOwnContainer(name string) bool { return strings.HasPrefix(name, namePrefix) }

// hwrulesContainer returns a container that runs hwrules-apply. The functions below give it its rights.
func hwrulesContainer(name string, command protocol.Command, spec protocol.Spec, o Options) corev1.Container {
	return corev1.Container{
		Name:            name,
		Image:           o.Image,
		ImagePullPolicy: corev1.PullPolicy(o.PullPolicy),
		Command:         []string{protocol.Binary, string(command)},
		Env: []corev1.EnvVar{
			{Name: protocol.SpecEnv, Value: spec.Encode()},
			{Name: protocol.NodeEnv, ValueFrom: &corev1.EnvVarSource{FieldRef: podField("spec.nodeName")}},
		},
		Resources: *cmp.Or(o.Resources, &defaultResources).DeepCopy(),
		// A crash leaves no report, and then the log is the next best thing.
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

func podField(path string) *corev1.ObjectFieldSelector {
	return &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: path}
}

// asRoot runs a container as root with no capabilities. It sets the user explicitly,
// because the pod's securityContext comes from the workload and may name another.
func asRoot(c corev1.Container, mounts ...corev1.VolumeMount) corev1.Container {
	c.VolumeMounts = mounts
	c.SecurityContext = &corev1.SecurityContext{
		RunAsUser:                new(int64(0)),
		RunAsGroup:               new(int64(0)),
		RunAsNonRoot:             new(false),
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		// SELinux's default type for containers may not use a hostPath.
		SELinuxOptions: &corev1.SELinuxOptions{Type: "spc_t"},
	}
	return c
}

func asNobody(c corev1.Container, mounts ...corev1.VolumeMount) corev1.Container {
	const nobody int64 = 65534
	c = asRoot(c, mounts...)
	c.SecurityContext.RunAsUser = new(nobody)
	c.SecurityContext.RunAsGroup = new(nobody)
	c.SecurityContext.RunAsNonRoot = new(true)
	return c
}

func asModuleLoader(c corev1.Container, mounts ...corev1.VolumeMount) corev1.Container {
	c = asRoot(c, mounts...)
	c.SecurityContext.Capabilities.Add = []corev1.Capability{"SYS_MODULE"}
	return c
}

// asNodeMaker may make device nodes. Its own device cgroup keeps it from opening them.
func asNodeMaker(c corev1.Container, rev *revision.Revision, mounts ...corev1.VolumeMount) corev1.Container {
	common := []corev1.VolumeMount{readOnly(sysMount), devMount, reportsMount, readOnly(podResourcesMount)}
	if rev.Expose.Distinct {
		common = append(common, distinctMount)
	}
	c = asRoot(c, append(common, mounts...)...)
	c.SecurityContext.Capabilities.Add = []corev1.Capability{"MKNOD"}
	return c
}

func privileged(c corev1.Container, mounts ...corev1.VolumeMount) corev1.Container {
	c.VolumeMounts = mounts
	c.SecurityContext = &corev1.SecurityContext{
		Privileged:             new(true),
		RunAsUser:              new(int64(0)),
		RunAsGroup:             new(int64(0)),
		RunAsNonRoot:           new(false),
		ReadOnlyRootFilesystem: new(true),
	}
	return c
}

// inDriverImage moves a container into the revision's driver image, if it has one.
// It then puts a container before it, which copies hwrules-apply into a shared volume.
func inDriverImage(c corev1.Container, rev *revision.Revision, o Options) []corev1.Container {
	if rev.Driver == nil || rev.Driver.Image == "" {
		return []corev1.Container{c}
	}
	c.Image = rev.Driver.Image
	c.ImagePullPolicy = rev.ImagePullPolicy
	c.Command[0] = protocol.CopyDir + protocol.Binary
	c.VolumeMounts = append(c.VolumeMounts, readOnly(copyMount))
	return []corev1.Container{asNobody(hwrulesContainer(copyContainer, protocol.CommandCopy, protocol.Spec{Rule: rev.Rule}, o), copyMount), c}
}

// hideToken keeps the workload's API token from hwrules' containers. It mounts an empty directory at the
// token's path, since the ServiceAccount admission plugin skips a container that already has a mount there.
func hideToken(containers []corev1.Container) {
	for i := range containers {
		containers[i].VolumeMounts = append(containers[i].VolumeMounts, readOnly(noTokenMount))
	}
}
