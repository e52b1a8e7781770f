package devicedoc_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/config/devicedoc"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/pkg/device"
)

// document puts a spec at line 4, column 7.
func document(spec string) []byte {
	return []byte("apiVersion: hwrules.io/v1alpha1\nkind: Device\nmetadata: {name: x}\nspec: " + spec + "\n")
}

func decode(t *testing.T, spec string) *device.Device {
	t.Helper()
	devices, diags := devicedoc.Parse("f.yaml", document(spec))
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return devices[0]
}

func TestIDsAreHexHoweverTyped(t *testing.T) {
	got := decode(t, `{match: [{usb: {device: [0030, "0030", 0x0030, 0x30, 1CF1, 1e60, 0000, 1e00-1E0F]}}]}`).Spec.Match[0].USB
	want := &device.USB{Product: device.Values{"0030", "0030", "0030", "0030", "1cf1", "1e60", "0000", "1e00-1e0f"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestDiagnostics(t *testing.T) {
	const usb = `usb: {vendor: 1cf1}`
	for spec, want := range map[string]string{
		`{}`:                           "at least one entry",
		`{match: [{nodeName: a}]}`:     "exactly one of usb, pci, platform and dev",
		`{match: [{usb: {}}]}`:         "would match every device",
		`{match: [{usb: {vendr: 1}}]}`: `did you mean "vendor"`,
		`{match: [{usb: {vendor: [1cf1, 1cg1]}}]}`:                                   `4:38: vendor: "1cg1" is not an id`,
		`{match: [{usb: {vendor: "1cf1:0030"}}]}`:                                    "two ids",
		`{match: [{usb: {vendor: 2000-1000}}]}`:                                      "lower end first",
		`{match: [{usb: {vendor: 1cf1, product: []}}]}`:                              "product is empty",
		`{match: [{usb: {vendor: 1cf1, product: }}]}`:                                "product is empty",
		`{match: [{usb: {product: 0030, device: 0030}}]}`:                            "only one of them",
		`{match: [{usb: {serial: "a\x7f"}}]}`:                                        "control character",
		`{match: [{usb: {class: 030}}]}`:                                             "2, 4 or 6 hex digits",
		`{match: [{pci: {class: 300}}]}`:                                             "2, 4 or 6 hex digits",
		`{match: [{usb: {productName: "a("}}]}`:                                      `4:36: productName: "a(" is not a regular expression`,
		`{match: [{` + usb + `, except: [{usb: {vendor: zz}}]}]}`:                    "not an id",
		`{match: [{` + usb + `, with: [{` + usb + `, modules: a}]}]}`:                "no effect here",
		`{match: [{` + usb + `, attributes: {count: a}}]}`:                           "reserved",
		`{match: [{` + usb + `, attributes: {model: "a b"}}]}`:                       "not a label value",
		`{match: [{` + usb + `, attributes: {model: "a\nb=c"}}]}`:                    "not a label value",
		`{match: [{` + usb + `, attributes: {` + strings.Repeat("a", 55) + `: b}}]}`: "not a label key",
		`{match: [{` + usb + `}], labels: {node-role.kubernetes.io/gpu: a}}`:         "NFD refuses",
		`{match: [{` + usb + `}], labels: {ready.hwrules.io/a: "true"}}`:             "written by hwrules",
		`{match: [{` + usb + `}], labels: {custom-x.count: "9"}}`:                    "reserved",

		`{match: [{usb: {vendor: 1cf1, product: 24}}]}`:               "warning: product 24 is short",
		`{match: [{pci: {class: 02, sriov: }}]}`:                      "4:34: warning: sriov is empty, so it counts as absent",
		`{match: [{` + usb + `, except: }]}`:                          "warning: except is empty",
		`{match: [{usb: {vendor: [0463, ffff]}}]}`:                    "4:38: warning: ffff is a product id",
		`{match: [{usb: {vendor: 089a, product: 1a6e}}]}`:             "warning: 089a is a product id",
		`{match: [{pci: {class: [0300, a7a0]}}]}`:                     "warning: a7a0 is not a PCI class",
		`{match: [{usb: {vendor: 10c4, product: ea60}}]}`:             "warning: 10c4:ea60 is the CP210x serial bridge",
		`{match: [{usb: {vendor: [1a6e, 18d1]}}]}`:                    "warning: vendor 18d1 alone",
		`{match: [{pci: {vendor: 1ac1, class: 0880}}]}`:               "warning: a Coral has class 0000",
		`{match: [{pci: {vendor: 1ac1, class: [00, 08]}}]}`:           "",
		`{match: [{usb: {vendor: 10c4, product: ea60, serial: A1}}]}`: "",

		`{match: [{pci: {address: "01:00.0"}}]}`:                         `warning: address "01:00.0" can never match`,
		`{match: [{pci: {address: ["10000:0a:00.0", "0000:0A:00.0"]}}]}`: `warning: address "0000:0A:00.0" can never match`,
		`{match: [{usb: {port: [usb1, 3-1.4.2, 1.2]}}]}`:                 `warning: port "1.2" can never match`,
		`{match: [{usb: {serial: [a, "a b", "a "]}}]}`:                   `warning: serial "a " can never match`,
		`{match: [{` + usb + `, nodeName: Worker-1}]}`:                   `warning: nodeName "Worker-1" can never match`,
		`{match: [{` + usb + `, modules: [cdc-acm, apex.ko]}]}`:          `warning: modules "apex.ko" can never match`,
		`{match: [{` + usb + `, except: [{pci: {vendor: 10de}}]}]}`:      "warning: this vetoes nothing",
		`{match: [{usb: {vendor: [0000-ffff, 0403-6015]}}]}`:             "warning: 0403-6015 is read as every vendor",

		`{match: [{usb: {vendor: 1cf1, interface: [0, 01, 255]}}]}`:                "",
		`{match: [{usb: {interface: 256}}]}`:                                       `4:34: interface: "256" is not an interface's number`,
		`{match: [{usb: {interface: if01}}]}`:                                      "not an interface's number",
		`{match: [{usb: {interface: -1}}]}`:                                        "not an interface's number",
		`{match: [{usb: {interface: []}}]}`:                                        "interface is empty",
		`{match: [{pci: {interface: 0}}]}`:                                         `unknown field "interface"`,
		`{match: [{` + usb + `, except: [{usb: {interface: 0}}]}]}`:                "warning: this vetoes the whole of each device",
		`{match: [{` + usb + `, except: [{usb: {product: 0030, interface: 2}}]}]}`: "",

		`{match: [{dev: {}}]}`:                            "give one, such as path",
		`{match: [{dev: {path: ""}}]}`:                    "path is empty",
		`{match: [{dev: {path: net/tun}}]}`:               `4:29: path: "net/tun" is not a device node's path`,
		`{match: [{dev: {path: /dev/snd/}}]}`:             "not a device node's path",
		`{match: [{dev: {path: /dev/../etc/passwd}}]}`:    "not a device node's path",
		`{match: [{dev: {path: "/dev/tty[0-9"}}]}`:        "not a glob",
		`{match: [{dev: {path: /dev/kvm}, ` + usb + `}]}`: "this one has 2",
	} {
		devices, diags := devicedoc.Parse("f.yaml", document(spec))
		switch {
		case want == "" && len(diags) == 0:
		case want == "" || len(diags) != 1 || !strings.Contains(diags[0].String(), want):
			t.Errorf("%s\n got %v\nwant %s", spec, diags, want)
		case (len(devices) == 1) != strings.Contains(want, "warning"):
			t.Errorf("%s gave %d Devices", spec, len(devices))
		}
	}
}

func TestParsePassesOverOtherKindsButNotAMisspeltOne(t *testing.T) {
	if devices, diags := devicedoc.Parse("f.yaml", []byte("kind: Rule\n---\nkind: Service\n")); len(devices)+len(diags) > 0 {
		t.Errorf("got %v, %v", devices, diags)
	}
	if _, diags := devicedoc.Parse("f.yaml", []byte("kind: Devce\nspec: {match: []}")); !diags.HasErrors() {
		t.Error("a misspelt kind was passed over")
	}
}

// The controller hands users' Devices to the source as JSON.
func FuzzDecodedDeviceSurvivesJSON(f *testing.F) {
	f.Add(`{match: [{usb: {vendor: 0x1CF1, device: 0030, serial: 007, productName: "a.b"}, attributes: {a: 1}, nodeName: n}], labels: {b: true}}`)
	f.Add(`{match: [{pci: {class: 03-04, sriov: false}, except: [{pci: {address: "0000:00:02.0"}}], with: [{platform: {compatible: "a,b"}}], modules: i915}]}`)
	f.Fuzz(func(t *testing.T, spec string) {
		devices, _ := devicedoc.Parse("f.yaml", document(spec))
		for _, d := range devices {
			if _, err := match.Compile(d.Spec); err != nil {
				t.Fatal(err)
			}
			first, err := json.Marshal(d)
			if err != nil {
				t.Fatal(err)
			}
			again, diags := devicedoc.Parse("f.json", first)
			if len(again) != 1 {
				t.Fatalf("%s: %v", first, diags)
			}
			if second, _ := json.Marshal(again[0]); string(first) != string(second) {
				t.Errorf("%s became %s", first, second)
			}
		}
	})
}
