package lint_test

import "testing"

func TestFollowWarnings(t *testing.T) {
	coral := func(entry string) string {
		return document("Device", "d", "match: [{usb: {"+entry+"}}]") + exposing("a", "true", "device: §d, follow: true")
	}
	for _, tc := range [][2]string{
		{serving("a", "§coral-usb"), `warning: Device "coral-usb" matches a USB Coral, which comes back`},
		{serving("a", "§npu"), `warning: Device "npu" matches a USB Coral`},
		{exposing("a", "hasDevice('coral-pcie')", "device: §coral-tpu, follow: false"), `warning: Device "coral-tpu" matches a USB Coral`},
		{coral("vendor: 1a6e, product: 089a, port: 2-1"),
			`warning: Device "d" misses a USB Coral once its firmware has loaded, when it is 18d1:9302; add the entry usb: {vendor: "18d1", product: "9302"}`},
		{coral("vendor: 18d1, product: 9302"), `warning: Device "d" misses a USB Coral before its firmware loads, when it is 1a6e:089a`},
		{serving("a", "§movidius"), `warning: Device "movidius" matches a Movidius, which comes back`},
		{coral("vendor: 03e7, product: 2485"), `warning: Device "d" misses a Movidius once its firmware has loaded, when it is 03e7:f63b`},
		{serving("a", "§nvidia-gpu"), "warning: pods would get only /dev/dri"},
		{coral("vendor: 1a6e"), `warning: Device "d" misses a USB Coral once`},
		{exposing("a", "true", "device: zwave, follow: true, path: §/dev/zwave"), "warning: /dev/zwave changes only when the container restarts"},
		{exposing("a", "true", "device: conbee, follow: §true"), "warning: a tty is followed only under a fixed name"},
		{exposing("a", "true", "device: ups, nodes: [/dev/tty*], follow: §true"), "warning: a tty is followed only under a fixed name"},
		{exposing("a", "true", "device: coral-pcie, follow: §true"), `warning: only USB devices are followed, and Device "coral-pcie" has no usb entry`},
		{exposing("a", "true", "device: coral-pcie, distinct: §true"), `warning: only USB devices are told apart, and Device "coral-pcie" has no usb entry`},
	} {
		reports(t, tc[0], tc[1])
	}
	for _, text := range []string{
		exposing("a", "true", "device: coral-tpu, follow: true"),
		exposing("a", "true", "device: movidius, follow: true"),
		exposing("a", "true", "device: nvidia-gpu, nodes: [drm]"),
		exposing("a", "true", "device: conbee, follow: true, path: /dev/zigbee/tty, distinct: true"),
		exposing("a", "true", "device: coral-tpu, except: [coral-usb]"),
		exposing("a", "!hasDevice('coral-usb')", "device: coral-tpu"),
		own("a", "{usb: {vendor: [1a6e, 18d1], product: 4ee7}}") + own("b", "{usb: {port: 1-1}}"),
		document("Device", "only-labelled", "match: [{usb: {vendor: 1a6e, product: 089a}}]"),
	} {
		quiet(t, text)
	}
}
