package protocol

import (
	"crypto/sha256"
	"fmt"
	"path"
)

// What hwrules-dra has beyond hwrules-apply's environment and paths.
const (
	DRABinary = "/hwrules-dra"
	// PodUIDEnv tells a rule's old and new pods apart while they overlap.
	PodUIDEnv = "HWRULES_POD_UID"
	// KubeletRootEnv holds the kubelet's --root-dir. The directories below it have the same paths on the host.
	KubeletRootEnv = "HWRULES_KUBELET_ROOT"
	// CDIDir is where container runtimes look for the specs of this boot. It is the same on the host.
	CDIDir = "/var/run/cdi"
)

// The commands of hwrules-dra.
const (
	CommandServe Command = "serve"
	// CommandProbe succeeds once CommandServe has been registered by the kubelet.
	CommandProbe Command = "probe"
)

// DRASuffix ends the name of every DRA driver and DeviceClass of hwrules.
const DRASuffix = ".hwrules.io"

// DRADriver names both the DRA driver and the DeviceClass of a rule.
func DRADriver(rule string) string { return rule + DRASuffix }

// RegistryDir is where the kubelet finds its plugins.
func RegistryDir(kubeletRoot string) string { return path.Join(kubeletRoot, "plugins_registry") }

// MaxSocketPath is the length of the longest path that a Unix socket can have.
const MaxSocketPath = 107

// DRADataDir holds the sockets of a rule's driver, and the metadata of its claims. It has the driver's name if that leaves room for a socket's.
func DRADataDir(kubeletRoot, rule string) string {
	dir := path.Join(kubeletRoot, "plugins", DRADriver(rule))
	if len(dir+"/dra-12345678.sock") <= MaxSocketPath {
		return dir
	}
	return path.Join(kubeletRoot, "plugins", fmt.Sprintf("hwrules-%.6x", sha256.Sum256([]byte(rule))))
}
