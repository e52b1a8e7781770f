// Package rules holds the documents that hwrules ships.
// The Devices in devices/ always apply. The Rules beside this file are for users to copy.
package rules

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/config/devicedoc"
	"github.com/hwrules/hwrules/pkg/device"
)

// FS holds devices/*.yaml and *.yaml.
//
//go:embed devices/*.yaml *.yaml
var FS embed.FS

// Devices returns a fresh copy of the shipped Devices, ordered by name.
func Devices() []*device.Device {
	files, _ := fs.Glob(FS, "devices/*.yaml") // fails only on a malformed pattern
	var devices []*device.Device
	for _, file := range files {
		data, err := FS.ReadFile(file)
		found, diags := devicedoc.Parse("rules/"+file, data)
		if err != nil || diags.HasErrors() {
			panic(fmt.Sprintf("the built-in catalog is broken: %v %v", err, diags))
		}
		devices = append(devices, found...)
	}
	slices.SortFunc(devices, func(a, b *device.Device) int { return strings.Compare(a.Metadata.Name, b.Metadata.Name) })
	return devices
}
