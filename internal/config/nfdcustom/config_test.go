package nfdcustom_test

import (
	"testing"

	"github.com/hwrules/hwrules/internal/config/nfdcustom"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
)

func TestOfLegacyRulesWithOneLabelTheLastWins(t *testing.T) {
	devices, diags := nfdcustom.LegacyDevices("config", []byte(`
- {name: a.io/radio, value: any, matchOn: [{usbId: {vendor: ["1cf1"]}}]}
- {name: a.io/radio, value: conbee, matchOn: [{usbId: {device: ["0030"]}}]}`))
	set, err := match.NewSet(devices)
	if err != nil || len(diags) > 0 {
		t.Fatal(err, diags)
	}
	if got := set.Labels(sysfs.Result{Devices: []sysfs.Device{sysfstest.USB("1-1", "1cf1", "0030")}}, "node")["a.io/radio"]; got != "conbee" {
		t.Errorf("got %q", got)
	}
}
