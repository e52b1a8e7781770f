package protocol

// The controller publishes users' Devices to the source in a ConfigMap. A sidecar in NFD's chart gets one of its keys through
// the environment. Linux starts no program that has a variable above 128 KiB, and a sidecar that cannot start blocks nfd-worker.
const (
	// MaxDevicesInEnv leaves room for the variable's name.
	MaxDevicesInEnv = 127 << 10
	// DevicesTooLarge takes that key's place when the Devices are under another. To a source that mounts both, it is only a comment.
	DevicesTooLarge = "# The Devices are too large for an environment variable, and are under another key.\n"
)

// The keys of the ConfigMap in which the controller hands the users' Devices to the source.
const (
	DevicesFile      = "devices.yaml"
	LargeDevicesFile = "large.yaml"
)

// DevicesDigest stands for a file of Devices in the label ScannedWith.
func DevicesDigest(text []byte) string { return Checksum(text)[:8] }
