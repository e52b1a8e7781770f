package rule

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/pkg/device"
)

// Driver says how a node gets its kernel driver.
type Driver struct {
	// Modules are loaded in order, each after its dependencies.
	Modules []Module `json:"modules,omitempty"`
	// Remove names modules to unload, and to unload again whenever they come back.
	Remove device.Values `json:"remove,omitempty"`
	// VerifyOnly loads and removes nothing, and needs no capability: the rule is ready once the host has done that itself.
	// It is the default on Talos.
	VerifyOnly *bool `json:"verifyOnly,omitempty"`
	// KernelMappings pick a driver image; the first match wins. Without any, the host's own modules are used.
	KernelMappings []KernelMapping `json:"kernelMappings,omitempty"`
	// Build compiles the modules on the node, where no entry of KernelMappings matches.
	Build *Build `json:"build,omitempty"`
	// DirName is the directory in the driver image that holds lib/modules/<kernel>. The default is /opt.
	DirName string `json:"dirName,omitempty"`
	// FirmwarePath is a directory of firmware in the driver image.
	FirmwarePath string `json:"firmwarePath,omitempty"`
	// Installer runs privileged, with the host at /host, once per boot and host state. It is never undone.
	Installer *corev1.Container `json:"installer,omitempty"`
	// Daemon is a vendor's driver pod that keeps running. It is ready by its probe, and once it has loaded its Modules.
	Daemon *corev1.PodTemplateSpec `json:"daemon,omitempty"`
}

// Module is a kernel module. It has either a name or a device.
type Module struct {
	// Name is the module's name; - and _ are the same.
	Name string `json:"name,omitempty"`
	// Device is a Device's name: load whichever module takes its devices, as udev would.
	Device string `json:"device,omitempty"`
	// Parameters override the host's own options for the module.
	Parameters map[string]string `json:"parameters,omitempty"`
}

// KernelMapping has either a literal or a regexp.
type KernelMapping struct {
	// Literal is a whole kernel release.
	Literal string `json:"literal,omitempty"`
	// Regexp is an unanchored regular expression.
	Regexp string `json:"regexp,omitempty"`
	// Image holds the modules. Without it, these kernels use the host's own modules.
	Image string `json:"image,omitempty"`
}
