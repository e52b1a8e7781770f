package rule

import "github.com/hwrules/hwrules/pkg/device"

// Build compiles a driver on each node, for that node's kernel. The result is kept on the node.
type Build struct {
	// Image has the compiler, or Setup installs it.
	Image string `json:"image"`
	// Setup runs first, as root in that image. One text is run by sh, and a list is a program and its arguments.
	Setup device.Values `json:"setup,omitempty"`
	// Source is where the driver's code comes from.
	Source BuildSource `json:"source"`
	// Patches are unified diffs, applied in order at the top of the source, as by patch -p1.
	Patches device.Values `json:"patches,omitempty"`
	// Directory is the part of the source to build.
	Directory string `json:"directory,omitempty"`
	// Command builds the modules, and is written like Setup. The default is DKMS if Directory has a dkms.conf,
	// and otherwise the kernel's Makefile.
	Command device.Values `json:"command,omitempty"`
	// Env is set for Setup, the download and the build.
	Env map[string]string `json:"env,omitempty"`
	// Firmware is a directory of firmware for the host: in the source, or if it is absolute, in the image.
	Firmware string `json:"firmware,omitempty"`
	// FirmwareDownloads are files of firmware that are published apart from the source.
	FirmwareDownloads []FirmwareDownload `json:"firmwareDownloads,omitempty"`
	// Sign signs the modules, for a node with Secure Boot.
	Sign *BuildSigning `json:"sign,omitempty"`
}

// HasFirmware reports whether the build brings firmware for the host.
func (b Build) HasFirmware() bool { return b.Firmware != "" || len(b.FirmwareDownloads) > 0 }

// FirmwareDownload is one file of firmware.
type FirmwareDownload struct {
	// Name is the one by which the driver asks for it, such as vendor/chip.bin.
	Name string `json:"name"`
	// URL is that of the file itself, which is not unpacked.
	URL string `json:"url"`
	// SHA256 is that file's checksum.
	SHA256 string `json:"sha256"`
}

// BuildSource has a URL and its SHA256, or a Git repository and a Commit, or a Path.
type BuildSource struct {
	// URL is that of a tar or zip archive, or of a Debian DKMS package.
	URL string `json:"url,omitempty"`
	// SHA256 is that file's checksum.
	SHA256 string `json:"sha256,omitempty"`
	// Git is a repository's URL.
	Git string `json:"git,omitempty"`
	// Commit is a whole commit id.
	Commit string `json:"commit,omitempty"`
	// Path is a directory that the image has, or that Setup makes.
	Path string `json:"path,omitempty"`
}

// BuildSigning names the key that modules are signed with.
type BuildSigning struct {
	// Secret is in the controller's namespace, and has the key in tls.key and its certificate in tls.crt.
	Secret string `json:"secret"`
}
