package lint

import (
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// nvidiaWarnings is for a rule that offers NVIDIA's GPUs to containers, and does not say which nodes it means.
func nvidiaWarnings(o *offer) (diags diag.List) {
	samples := slices.Collect(o.device.Samples())
	isOther := func(s match.Sample) bool {
		return s.Bus != sysfs.PCI || s.Vendor != "10de" || (s.Class != "" && !strings.HasPrefix(s.Class, "03"))
	}
	if len(samples) > 0 && !slices.ContainsFunc(samples, isOther) && o.Spec.VFIO == nil && len(o.Spec.Expose.Nodes) == 0 {
		diags.Warnf(o.ExposeAt.Device, "pods would get only /dev/dri, and neither /dev/nvidia0 nor the driver's libraries, so CUDA and NVENC would fail; "+
			"run NVIDIA's device plugin as a workload in place of expose, or write nodes: [drm] if that is all you need")
	}
	return diags
}
