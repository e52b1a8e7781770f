package render

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// avoidNames renames the daemon's containers and volumes whose names the workload uses.
// A volume that both define alike is shared.
func avoidNames(daemon, workload *corev1.PodSpec) {
	taken := containers(workload)
	for i, c := range containers(daemon) {
		if slices.ContainsFunc(taken, func(other *corev1.Container) bool { return other.Name == c.Name }) {
			c.Name = daemonName(i)
		}
	}

	var kept []corev1.Volume
	for i, volume := range daemon.Volumes {
		j := slices.IndexFunc(workload.Volumes, func(other corev1.Volume) bool { return other.Name == volume.Name })
		if j >= 0 {
			if equality.Semantic.DeepEqual(volume, workload.Volumes[j]) {
				continue
			}
			renameMounts(daemon, volume.Name, daemonName(i))
			volume.Name = daemonName(i)
		}
		kept = append(kept, volume)
	}
	daemon.Volumes = kept
}

func daemonName(index int) string {
	return fmt.Sprintf("%sdaemon-%d", reserved, index)
}

func renameMounts(pod *corev1.PodSpec, from, to string) {
	for _, c := range containers(pod) {
		for i := range c.VolumeMounts {
			if c.VolumeMounts[i].Name == from {
				c.VolumeMounts[i].Name = to
			}
		}
		for i := range c.VolumeDevices {
			if c.VolumeDevices[i].Name == from {
				c.VolumeDevices[i].Name = to
			}
		}
	}
}
