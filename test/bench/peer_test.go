package bench_test

import (
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/release/image"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// The peer is generic-device-plugin.
const (
	peerProgram = "generic-device-plugin"
	peerImage   = "lab.test/generic-device-plugin:1"
	// peerDomain starts the names of its resources.
	peerDomain = "devic.es/"
	// peerProduct matches no Device, so hwrules does not serve it too.
	peerProduct = "0008"
)

var importPeerOnce sync.Once

// startPeer runs it with the rights and mounts of its own manifest. That manifest's limit of CPU would starve it in an emulator.
func (g guestBench) startPeer(devices ...string) *corev1.Pod {
	lab.Check(g.b, lab.Installed("peer"))
	importPeerOnce.Do(func() {
		program := image.File{Path: "/" + peerProgram, Source: lab.Root(".tools/peer/bin", peerProgram)}
		lab.Check(g.b, g.Import(g.b.Context(), peerImage, image.Spec{Files: []image.File{program}}))
	})
	plugin := corev1.Container{
		Name: "main", Image: peerImage, Command: []string{"/" + peerProgram, "--listen", lab.Loopback(8080)},
		SecurityContext: &corev1.SecurityContext{Privileged: new(true)},
	}
	for _, device := range devices {
		plugin.Args = append(plugin.Args, "--device", device)
	}
	spec := corev1.PodSpec{AutomountServiceAccountToken: new(false)}
	for name, path := range map[string]string{"plugins": "/var/lib/kubelet/device-plugins", "dev": "/dev"} {
		plugin.VolumeMounts = append(plugin.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}})
	}
	spec.Containers = []corev1.Container{plugin}
	pod := g.create("peer-", spec)
	g.awaitRunning(pod)
	return pod
}

// peerUSB has the peer serve the raw node of a gadget.
func peerUSB(name, product string) string {
	return fmt.Sprintf(`{"name": %q, "groups": [{"usb": [{"vendor": "1209", "product": %q}]}]}`, name, product)
}
