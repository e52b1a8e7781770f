package match_test

import (
	"testing"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/rules"
)

// An entry without a sample would escape the warnings about expose.
func TestEveryShippedEntryHasASample(t *testing.T) {
	for _, d := range rules.Devices() {
		for i := range d.Spec.Match {
			set, err := match.NewSet([]*device.Device{{Metadata: d.Metadata, Spec: device.Spec{Match: d.Spec.Match[i : i+1]}}})
			if err != nil {
				t.Fatal(err)
			}
			samples := 0
			for s := range set.Samplers()[d.Metadata.Name].Samples() {
				samples++
				if set.Labels(sysfs.Result{Devices: s.Hardware(), Modules: set.NamedModules()}, s.NodeName)[label.DevicePrefix+d.Metadata.Name] != "true" {
					t.Errorf("%s does not match its sample %+v", d.Metadata.Name, s)
				}
			}
			if samples == 0 {
				t.Errorf("entry %d of %s has no sample", i+1, d.Metadata.Name)
			}
		}
	}
}
