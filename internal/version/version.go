// Package version names the release that a binary was built from.
package version

import "runtime/debug"

// Version is set by the linker in release builds.
var Version string

// String returns the release, else the module version that `go install` recorded.
func String() string {
	if Version != "" {
		return Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
