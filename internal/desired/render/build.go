package render

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
)

// BuilderContainer runs the source's scripts, in the builder image. Its log is the build's.
const BuilderContainer = namePrefix + "compile"

// BuildDeadline ends a build that hangs, so that it is tried again. A large driver takes hours on a Raspberry Pi.
const BuildDeadline = 6 * time.Hour

// addBuild fills in the pod of a build. Only the containers of hwrules' own image get the signing key and the host's store.
// The builder has exited, with every process that it started, before the last of those starts.
func addBuild(pod *corev1.PodSpec, rev *revision.Revision, spec protocol.Spec, o Options) {
	var key []corev1.VolumeMount
	if sign := rev.Driver.Build.Sign; sign != nil {
		key = append(key, readOnly(signingKeyMount))
		// Optional, so that a missing Secret is reported, and does not keep a kept build from being found.
		secret := &corev1.SecretVolumeSource{SecretName: sign.Secret, Optional: new(true)}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: signingKeyMount.Name, VolumeSource: corev1.VolumeSource{Secret: secret}})
	}
	// These two need only the pins, by which downloads are kept.
	recipe := builderSpec(rev).Recipe
	spec.Recipe = &protocol.Recipe{Source: recipe.Source, FirmwareDownloads: recipe.FirmwareDownloads}
	spec.StartsAfter = rev.StartsAfter
	prepare := hwrulesContainer(namePrefix+"prepare", protocol.CommandBeforeBuild, spec, o)
	keep := hwrulesContainer(namePrefix+"keep", protocol.CommandKeepBuild, spec, o)
	common := append([]corev1.VolumeMount{readOnly(rootMount), runMount, stateMount, reportsMount}, key...)
	prepare = asRoot(prepare, slices.Concat(common, []corev1.VolumeMount{copyMount, buildOutputMount, readOnly(usrLocalMount)})...)
	if len(key) > 0 {
		// It must see the kernel's keys whenever the rule's pod does, and a runtime's default profile forbids keyctl.
		prepare.SecurityContext.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeUnconfined}
	}
	pod.InitContainers = []corev1.Container{prepare, builder(rev, o)}
	pod.Containers = []corev1.Container{asRoot(keep, append(common, readOnly(buildOutputMount))...)}
	pod.ActiveDeadlineSeconds = new(int64(BuildDeadline.Seconds()))
}

func builder(rev *revision.Revision, o Options) corev1.Container {
	recipe := rev.Driver.Build.Build
	c := hwrulesContainer(BuilderContainer, protocol.CommandBuild, builderSpec(rev), o)
	c.Image, c.ImagePullPolicy, c.Command[0] = recipe.Image, rev.ImagePullPolicy, protocol.CopyDir+protocol.Binary
	for _, name := range slices.Sorted(maps.Keys(recipe.Env)) {
		c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: strings.ReplaceAll(recipe.Env[name], "$", "$$")})
	}
	c = asRoot(c, readOnly(copyMount), readOnly(hostUsrMount), readOnly(usrLocalCover), buildOutputMount)
	// These are what a package manager needs, for setup. All are among the capabilities that runtimes give by default.
	c.SecurityContext.Capabilities.Add = []corev1.Capability{"CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID"}
	c.SecurityContext.ReadOnlyRootFilesystem = new(false)
	c.SecurityContext.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	// It runs other people's scripts, so it stays confined by SELinux.
	c.SecurityContext.SELinuxOptions = nil
	return c
}

// builderSpec is the input of the builder's container.
func builderSpec(rev *revision.Revision) protocol.Spec {
	b := rev.Driver.Build.Build
	recipe := protocol.Recipe{
		Setup: b.Setup, Source: protocol.RecipeSource(b.Source), Patches: b.Patches,
		Directory: b.Directory, Command: b.Command, Firmware: b.Firmware,
	}
	for _, firmware := range b.FirmwareDownloads {
		recipe.FirmwareDownloads = append(recipe.FirmwareDownloads, protocol.FirmwareDownload(firmware))
	}
	return protocol.Spec{Rule: rev.Rule, State: protocol.State{Kernel: rev.Driver.Kernel}, Recipe: &recipe}
}
