package devicedoc_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/config/devicedoc"
	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
)

func diagnose(entry string) diag.List {
	_, diags := devicedoc.Parse("f.yaml", document("{match: ["+entry+"]}"))
	return diags
}

func TestFollowingTheAdviceFindsTheDevice(t *testing.T) {
	const compatible, path = `{platform: {compatible: %s}}`, `{dev: {path: %s}}`
	const productName, manufacturer = `{usb: {productName: %s}}`, `{usb: {manufacturer: %s}}`
	jetson := sysfstest.Platform("17000000.gpu", "nvidia,ga10b")
	stick := sysfs.Device{Bus: sysfs.USB, Manufacturer: "Acme Co., Ltd.", ProductName: "Sonoff Zigbee 3.0 USB Dongle Plus", Serial: "A,1"}
	node := func(path string) sysfs.Device { return sysfs.Device{Bus: sysfs.Dev, Address: path} }
	for _, c := range []struct {
		entry, wrong, right string
		isError             bool
		device              sysfs.Device
	}{
		{compatible, `[nvidia,ga10b]`, `"nvidia,ga10b"`, false, jetson},
		{compatible, `["nvidia,gv11b", nvidia, ga10b]`, `"nvidia,ga10b"`, false, jetson},
		{compatible, `nvidia,ga10b`, `"nvidia,ga10b"`, true, jetson},
		{manufacturer, `[Acme Co., Ltd.]`, `"Acme Co., Ltd."`, false, stick},
		{manufacturer, `Acme Co., Ltd.`, `"Acme Co., Ltd."`, true, stick},
		{`{usb: {serial: %s}}`, `A,1`, `"A,1"`, true, stick},
		{path, `[/dev/dma_heap/linux,cma]`, `"/dev/dma_heap/linux,cma"`, true, node("/dev/dma_heap/linux,cma")},
		{path, `/dev/dma_heap/linux,cma`, `"/dev/dma_heap/linux,cma"`, true, node("/dev/dma_heap/linux,cma")},

		{productName, `Sonoff_Zigbee_3.0_USB_Dongle_Plus`, `'Sonoff.Zigbee.3.0.USB.Dongle.Plus'`, false, stick},
		{productName, `'zigbee_3\.0'`, `'zigbee.3\.0'`, false, stick},
		{manufacturer, `Acme_Co`, `'Acme.Co'`, false, stick},
		{productName, `USB_Camera`, `'USB.Camera'`, false, sysfs.Device{Bus: sysfs.USB, ProductName: "USB_Camera"}},

		{path, `/dev/snd`, `/dev/snd/*`, false, node("/dev/snd/timer")},
		{path, `/dev/dvb/*`, `/dev/dvb/*/*`, false, node("/dev/dvb/adapter0/dvr0")},
		{path, `/dev/bus/usb`, `/dev/bus/usb/*/*`, false, node("/dev/bus/usb/001/002")},
		{path, `/dev/tun`, `/dev/net/tun`, false, node("/dev/net/tun")},
		{path, `/dev/renderD*`, `/dev/dri/renderD*`, false, node("/dev/dri/renderD128")},
		{path, `"/dev/kvm "`, `/dev/kvm`, false, node("/dev/kvm")},
		{path, `"/dev/video[!0]"`, `"/dev/video[^0]"`, false, node("/dev/video1")},
	} {
		wrong, right := fmt.Sprintf(c.entry, c.wrong), fmt.Sprintf(c.entry, c.right)
		diags := diagnose(wrong)
		if len(diags) != 1 || diags.HasErrors() != c.isError || !strings.Contains(diags[0].Message, "write "+c.right) {
			t.Errorf("%s\n got %v\nwant advice to write %s", wrong, diags, c.right)
		}
		if diags := diagnose(right); len(diags) > 0 {
			t.Errorf("%s: %v", right, diags)
		}
		matcher, err := match.Compile(decode(t, "{match: ["+right+"]}").Spec)
		if err != nil || len(matcher.Devices([]sysfs.Device{c.device}, "")) != 1 {
			t.Errorf("%s does not match %+v", right, c.device)
		}
	}
}

func TestTextThatCanNeverMatchIsExplained(t *testing.T) {
	for entry, want := range map[string]string{
		`{usb: {productName: usb-ITead_Sonoff_Zigbee_0111-if00-port0}}`: "write the productName alone",
		`{usb: {serial: /dev/serial/by-id/usb-0658_0200-if00}}`:         "write the serial alone",
		`{usb: {serial: DE2132111-if00}}`:                               "write the serial alone",
		`{usb: {vendor: 1cf1}, except: [{usb: {productName: a_b}}]}`:    "stand for spaces",
		`{platform: {compatible: "nvidia, ga10b"}}`:                     "no space or wildcard",
		`{platform: {compatible: "nvidia,*"}}`:                          "no space or wildcard",
		`{dev: {path: /dev/serial/by-id/usb-0658_0200-if00}}`:           "with a usb or pci entry",
		`{dev: {path: /dev/dri/by-path/*}}`:                             "with a usb or pci entry",
		`{dev: {path: /dev/zigbee}}`:                                    "with a usb or pci entry",
		`{dev: {path: /dev/mapper/root}}`:                               "write the link's target",
		`{dev: {path: /dev/rtc}}`:                                       "write the link's target",
		`{dev: {path: /dev/shm}}`:                                       "no device in sysfs",
		`{dev: {path: /dev/nvidia*}}`:                                   "use the Device nvidia-gpu",
		`{dev: {path: "/dev/video{0,1}"}}`:                              "write a list",
		`{dev: {path: /dev/ttyUSB.*}}`:                                  "not a regular expression",
		`{dev: {path: '/dev/video\d'}}`:                                 "not a regular expression",
		`{dev: {path: /dev/bus/**}}`:                                    "write /* for each level",
	} {
		if diags := diagnose(entry); len(diags) != 1 || !diags[0].Warning || !strings.Contains(diags[0].Message, want) {
			t.Errorf("%s\n got %v\nwant a warning with %q", entry, diags, want)
		}
	}
}

func TestTextThatOnlyLooksWrongDrawsNoWarning(t *testing.T) {
	for _, entry := range []string{
		`{platform: {compatible: [gpio-keys,pwm-fan]}}`,
		`{platform: {compatible: [syscon, simple-mfd, ns16550a, ns16550]}}`,
		`{platform: {compatible: [ramoops, "nvidia,ga10b"]}}`,
		`{usb: {productName: [skyconnect,conbee]}}`,
		`{usb: {productName: ["a[ _]b", 'a\_b', "HD Web_Cam", usb-c]}}`,
		`{usb: {serial: 00_12_4B_00}}`,
		`{dev: {path: [/dev/mapper/control, /dev/rtc0, /dev/dri/*, /dev/bus/usb/*/*, /dev/nvidia-fs0, /dev/ptmx, /dev/fd0]}}`,
		`{dev: {path: [/dev/dma_heap/system, /dev/kvm, "/dev/ttyUSB[0-9]", /dev/spidev0.*]}}`,
	} {
		if diags := diagnose(entry); len(diags) > 0 {
			t.Errorf("%s: %v", entry, diags)
		}
	}
}

func TestAMisspeltFieldIsNotBlamedOnAComma(t *testing.T) {
	for _, entry := range []string{`{usb: {productName: a, serail: b}}`, `{usb: {productName: "a", serail}}`, `{usb: {vendor: 1cf1, serail}}`} {
		if diags := diagnose(entry); len(diags) != 1 || strings.Contains(diags[0].Message, "comma") {
			t.Errorf("%s: %v", entry, diags)
		}
	}
}
