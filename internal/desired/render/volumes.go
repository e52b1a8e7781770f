package render

import (
	"cmp"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

var (
	// The whole root, because a hostPath for /etc/modprobe.d or /lib/modules fails on hosts that lack it.
	rootMount   = corev1.VolumeMount{Name: namePrefix + "root", MountPath: protocol.RootDir}
	sysMount    = corev1.VolumeMount{Name: namePrefix + "sys", MountPath: protocol.SysDir}
	runMount    = corev1.VolumeMount{Name: namePrefix + "run", MountPath: protocol.RunDir}
	stateMount  = corev1.VolumeMount{Name: namePrefix + "state", MountPath: protocol.StateDir}
	devMount    = corev1.VolumeMount{Name: namePrefix + "dev", MountPath: protocol.DevDir}
	pluginMount = corev1.VolumeMount{Name: namePrefix + "plugins", MountPath: protocol.PluginDir}
	// reportsMount is a hidden directory of NFD's features.d. The rest of that is the source's alone.
	reportsMount      = corev1.VolumeMount{Name: namePrefix + "reports", MountPath: protocol.ReportsDir}
	distinctMount     = corev1.VolumeMount{Name: namePrefix + "distinct", MountPath: protocol.DistinctDir}
	podResourcesMount = corev1.VolumeMount{Name: namePrefix + "pod-resources", MountPath: protocol.PodResourcesDir}
	copyMount         = corev1.VolumeMount{Name: namePrefix + "bin", MountPath: protocol.CopyDir}
	// The kernel's headers are in /usr. The rest of the host is not for a driver's build scripts to read.
	hostUsrMount = corev1.VolumeMount{Name: namePrefix + "usr", MountPath: protocol.RootDir + "/usr"}
	// Some systems keep the kubelet's credentials below /usr/local, so an empty directory covers that.
	usrLocalCover = corev1.VolumeMount{Name: namePrefix + "no-usr-local", MountPath: protocol.RootDir + "/usr/local"}
	// runc cannot make the place for that cover in a read-only /usr. This volume has the kubelet make it, on a host that lacks it.
	usrLocalMount    = corev1.VolumeMount{Name: namePrefix + "usr-local", MountPath: protocol.RootDir + "-usr-local"}
	buildOutputMount = corev1.VolumeMount{Name: namePrefix + "output", MountPath: protocol.BuildOutputDir}
	signingKeyMount  = corev1.VolumeMount{Name: namePrefix + "signing-key", MountPath: protocol.SigningKeyDir}
	noTokenMount     = corev1.VolumeMount{Name: namePrefix + "no-token", MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"}
)

func readOnly(mount corev1.VolumeMount) corev1.VolumeMount {
	mount.ReadOnly = true
	// This covers the file systems mounted below it too. CRI-O refuses that for the host's root, which holds its own storage.
	if mount.Name == sysMount.Name || mount.Name == hostUsrMount.Name {
		mount.RecursiveReadOnly = new(corev1.RecursiveReadOnlyIfPossible)
	}
	return mount
}

func hostPath(mount corev1.VolumeMount, dir string, kind corev1.HostPathType) corev1.Volume {
	return corev1.Volume{Name: mount.Name, VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: dir, Type: &kind},
	}}
}

func volumes(o Options) []corev1.Volume {
	emptyDir := func(mount corev1.VolumeMount) corev1.Volume {
		return corev1.Volume{Name: mount.Name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
	}
	return []corev1.Volume{
		hostPath(rootMount, "/", corev1.HostPathDirectory),
		hostPath(sysMount, "/sys", corev1.HostPathDirectory),
		hostPath(runMount, protocol.RunDir, corev1.HostPathDirectoryOrCreate),
		hostPath(stateMount, protocol.StateDir, corev1.HostPathDirectoryOrCreate),
		hostPath(devMount, protocol.DevDir, corev1.HostPathDirectoryOrCreate),
		hostPath(pluginMount, path.Join(cmp.Or(o.KubeletDir, DefaultKubeletDir), "device-plugins"), corev1.HostPathDirectory),
		hostPath(reportsMount, protocol.ReportsDir, corev1.HostPathDirectoryOrCreate),
		hostPath(distinctMount, protocol.DistinctDir, corev1.HostPathDirectoryOrCreate),
		// With a wrong root directory the pod must still start. Its report then says that the holders are unknown.
		hostPath(podResourcesMount, path.Join(cmp.Or(o.KubeletRootDir, DefaultKubeletDir), "pod-resources"), corev1.HostPathDirectoryOrCreate),
		hostPath(hostUsrMount, "/usr", corev1.HostPathDirectory),
		hostPath(usrLocalMount, "/usr/local", corev1.HostPathDirectoryOrCreate),
		emptyDir(usrLocalCover),
		emptyDir(buildOutputMount),
		emptyDir(copyMount),
		emptyDir(noTokenMount),
	}
}

// IsOwnVolume reports whether hwrules has added a volume to a rule's pod, which then holds nothing of the user's.
func IsOwnVolume(pod *corev1.Pod, volume corev1.Volume) bool {
	return pod.Labels[RuleLabel] != "" && slices.ContainsFunc(volumes(Options{}), func(ours corev1.Volume) bool { return ours.Name == volume.Name })
}

// completePod adds what a pod's containers call for: volumes and pull secrets. It also makes the pod tolerate every taint.
func completePod(pod *corev1.PodSpec, secrets []corev1.LocalObjectReference, o Options) {
	mounted := map[string]bool{}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, mount := range c.VolumeMounts {
			mounted[mount.Name] = true
		}
	}
	ours := slices.DeleteFunc(volumes(o), func(v corev1.Volume) bool { return !mounted[v.Name] })
	pod.Volumes = append(pod.Volumes, ours...)

	secrets = slices.Clone(secrets)
	// Each of hwrules' containers has a mount, so without any the pod does not use hwrules' image.
	if len(ours) > 0 {
		// Preempting or evicting such a pod would take a driver daemon or a resource away without a drain.
		pod.PriorityClassName = cmp.Or(pod.PriorityClassName, o.PriorityClass)
		for _, name := range o.PullSecrets {
			secrets = append(secrets, corev1.LocalObjectReference{Name: name})
		}
	}
	for _, secret := range secrets {
		if !slices.Contains(pod.ImagePullSecrets, secret) {
			pod.ImagePullSecrets = append(pod.ImagePullSecrets, secret)
		}
	}
	pod.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}
