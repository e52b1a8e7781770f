package resolve

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hwrules/hwrules/internal/config/expr"
	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/internal/desired/revision"
)

func resolved(t *testing.T, node expr.Node, fields ...string) *revision.Revision {
	t.Helper()
	rev, err := New(docs.Set(t, docs.Rule("r", append(fields, `when: "true"`)...)).Rules[0]).On(&node, nil)
	if err != nil {
		t.Fatal(err)
	}
	return rev
}

func TestValuesStayText(t *testing.T) {
	const hostile = "a=b\n$(ARCH) $$ \"q\" \x1b[2J"
	rev := resolved(t, expr.Node{Arch: "arm64", Annotations: map[string]string{"v": hostile}},
		`vars: {V: {expression: "annotation('v')", pattern: "(?s).*"}}`,
		`driver: {modules: [{name: m, parameters: {p: "$(V)"}}]}`,
		`workload: {spec: {containers: [{name: c, image: "app:$(ARCH)", args: ["$(V)", "$$(V)", "$(HOME)"], env: [{name: E, value: "<$(V)>"}]}]}}`)

	const escaped = "a=b\n$$(ARCH) $$$$ \"q\" \x1b[2J"
	container := rev.Workload.Spec.Containers[0]
	got := append([]string{rev.Driver.Modules[0].Parameters["p"], container.Image, container.Env[0].Value}, container.Args...)
	if diff := cmp.Diff([]string{hostile, "app:arm64", "<" + escaped + ">", escaped, "$$(V)", "$(HOME)"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestKernelMappings(t *testing.T) {
	const driver = `driver: {modules: [{name: a-b}], kernelMappings: [
	  {literal: 5.4.51-v8, image: "old:$(KERNEL_FULL_VERSION)"}, {regexp: el9}, {regexp: '^6\.', image: "new-$(KERNEL_X).$(KERNEL_Y):$(KERNEL_FULL_VERSION)-$(KERNEL_XYZ)"}]}`
	for kernel, image := range map[string]string{
		"5.4.51-v8+":            "old:5.4.51-v8",
		"5.14.0-427.el9.x86_64": "",
		"6.6.31+rpt-rpi-v8":     "new-6.6:6.6.31_rpt-rpi-v8-6.6.31",
		"6.9-rc1":               "new-6.9:6.9-rc1-6.9.0",
	} {
		got := resolved(t, expr.Node{Kernel: kernel}, strings.ReplaceAll(driver, "\t", " ")).Driver
		if got.Image != image || got.Kernel != kernel || got.Modules[0].Name != "a_b" {
			t.Errorf("%s: got %+v, want image %q", kernel, got, image)
		}
	}
}

func TestVerifyOnlyIsTheDefaultOnTalos(t *testing.T) {
	debian := expr.Node{Kernel: "6.12.0", OSImage: "Debian GNU/Linux 13 (trixie)"}
	talos := expr.Node{Kernel: "6.12.0", OSImage: "Talos (v1.13.9)"}
	const mapped = `driver: {modules: [{name: m}], kernelMappings: [{regexp: "^6", image: "m:1"}], firmwarePath: /firmware}`
	for name, tt := range map[string]struct {
		fields            []string
		onDebian, onTalos bool
	}{
		"by default": {[]string{mapped}, false, true},
		"turned on":  {[]string{`driver: {modules: [{name: m}], verifyOnly: true}`}, true, true},
		"turned off": {[]string{`driver: {modules: [{name: m}], verifyOnly: false}`}, false, false},
		"with vfio":  {[]string{`driver: {modules: [{name: m}]}`, `vfio: {device: nvidia-gpu}`}, false, false},
	} {
		// One resolver serves both nodes, as in the controller.
		resolver := New(docs.Set(t, docs.Rule("r", append(tt.fields, `when: "true"`)...)).Rules[0])
		for node, want := range map[*expr.Node]bool{&debian: tt.onDebian, &talos: tt.onTalos} {
			rev, err := resolver.On(node, nil)
			if err != nil {
				t.Fatal(err)
			}
			if got := rev.Driver; got.VerifyOnly != want || (want && got.Image+got.FirmwarePath+got.Kernel != "") {
				t.Errorf("%s, on %s: %+v, want VerifyOnly %t", name, node.OSImage, got, want)
			}
		}
	}
}

func TestEachNodeFillsInItsFirmwaresURL(t *testing.T) {
	driver := `driver: {modules: [{name: m}], build: {image: gcc, source: {path: /src},
  firmwareDownloads: [{name: a.bin, url: "https://example.com/$(ARCH).bin", sha256: ` + strings.Repeat("a", 64) + `}]}}`
	rev := resolved(t, expr.Node{Kernel: "6.1.0", Arch: "arm64"}, driver)
	if url := rev.Driver.Build.FirmwareDownloads[0].URL; url != "https://example.com/arm64.bin" || !rev.Effects().NeedsPrivilege {
		t.Errorf("the URL is %s, and the effects are %+v", url, rev.Effects())
	}
}

func TestABuildServesTheKernelsThatNoMappingMatches(t *testing.T) {
	driver := func(parameter, patch string) string {
		return `driver: {modules: [{name: m, parameters: {p: ` + parameter + `}}], kernelMappings: [{regexp: '^5', image: "m:1"}], build: {image: "builder:$(ARCH)",
  setup: "install headers-$(KERNEL_FULL_VERSION) -j$(nproc)", source: {path: /src}, patches: ["@@ $(ARCH) ` + patch + `"]}}`
	}
	node := expr.Node{Kernel: "6.6.31+rpt", Arch: "arm64"}
	base := resolved(t, node, driver("1", ""))
	build := base.Driver.Build
	if diff := cmp.Diff([]string{"builder:arm64", "install headers-6.6.31+rpt -j$(nproc)", "@@ $(ARCH) "}, []string{build.Image, build.Setup[0], build.Patches[0]}); diff != "" {
		t.Error(diff)
	}
	// Hosts keep their builds under this key, so another would have every node compile again.
	if base.BuildKey != "d90ed27e34" {
		t.Errorf("the key is %s", base.BuildKey)
	}
	for name, tt := range map[string]struct {
		rev     *revision.Revision
		sameKey bool
	}{
		"a parameter":     {resolved(t, node, driver("2", "")), true},
		"a patch":         {resolved(t, node, driver("1", "more")), false},
		"a kernel":        {resolved(t, expr.Node{Kernel: "6.6.32+rpt", Arch: "arm64"}, driver("1", "")), false},
		"an architecture": {resolved(t, expr.Node{Kernel: node.Kernel, Arch: "arm"}, driver("1", "")), false},
	} {
		if (tt.rev.BuildKey == base.BuildKey) != tt.sameKey || tt.rev.HostState == base.HostState {
			t.Errorf("%s: key %s and host state %s", name, tt.rev.BuildKey, tt.rev.HostState)
		}
	}
	for _, other := range []expr.Node{{Kernel: "5.15.0"}, {Kernel: node.Kernel, OSImage: "Talos (v1.13.9)"}} {
		if rev := resolved(t, other, driver("1", "")); rev.Driver.Build != nil || rev.BuildKey != "" {
			t.Errorf("%+v would build", other)
		}
	}
}

func TestWhatMakesARevisionOrAHostState(t *testing.T) {
	const driver, expose = `driver: {modules: [{name: a_b}]}`, `expose: {device: conbee}`
	base := resolved(t, expr.Node{Kernel: "6.1.0"}, driver, expose)
	for name, c := range map[string]struct {
		fields                []string
		sameID, sameHostState bool
	}{
		"defaults spelt out": {[]string{`driver: {modules: [{name: a-b, parameters: {}}], verifyOnly: false}`, `expose: {device: conbee, shares: 1, resource: hwrules.io/conbee, via: DevicePlugin}`}, true, true},
		"DRA":                {[]string{driver, `expose: {device: conbee, via: DRA}`}, false, true},
		"onLoss":             {[]string{driver, `expose: {device: conbee, onLoss: Keep}`}, true, true},
		"distinct":           {[]string{driver, `expose: {device: conbee, distinct: true}`}, false, true},
		"pacing":             {[]string{driver, expose, `rollout: {drain: All, unload: true, maxStarting: 1}`, `group: g`}, true, true},
		"an unused variable": {[]string{driver, expose, `vars: {V: {value: x}}`}, true, true},
		"a workload":         {[]string{driver, expose, docs.Workload}, false, true},
		"a parameter":        {[]string{`driver: {modules: [{name: a_b, parameters: {p: ""}}]}`, expose}, false, false},
	} {
		// The host's own modules suit any kernel, so another kernel is no other revision.
		rev := resolved(t, expr.Node{Kernel: "6.8.0"}, c.fields...)
		if (rev.ID == base.ID) != c.sameID || (rev.HostState == base.HostState) != c.sameHostState {
			t.Errorf("%s: revision %s and host state %s, from %s and %s", name, rev.ID, rev.HostState, base.ID, base.HostState)
		}
	}
}

// A change to these hashes would replace every pod of a fleet, or drain it.
func TestRevisionsArePinned(t *testing.T) {
	node := expr.Node{Kernel: "6.1.0-18-amd64", Arch: "amd64"}
	const pod = `{metadata: {labels: {app: a}}, spec: {hostNetwork: true, volumes: [{name: v, emptyDir: {}}], containers: [{name: NAME, image: "app:1",
  args: ["$(ARCH)"], resources: {limits: {memory: 0.5Gi, cpu: 0.1}}, readinessProbe: {httpGet: {port: 80}}, securityContext: {privileged: false}}]}}`
	var got []string
	for _, fields := range [][]string{
		{"workload: " + strings.Replace(pod, "NAME", "app", 1)},
		{`driver: {modules: [{name: gasket}, {name: apex, parameters: {allow_power_save: 0}}], remove: [other], dirName: /usr, firmwarePath: /fw,
  kernelMappings: [{regexp: ., image: "gasket:$(KERNEL_FULL_VERSION)"}]}`, `imagePullSecrets: [{name: s}]`, `imagePullPolicy: Always`, `rollout: {rebootIfNeeded: true}`},
		{`driver: {modules: [{device: intel-gpu}], installer: {image: setup}, daemon: ` + strings.Replace(pod, "NAME", "driver", 1) + `}`},
		{`vfio: {device: npu, allowBootDisplay: true}`, `expose: {device: npu, resource: example.com/npu, shares: 2, nodes: [vfio]}`},
	} {
		rev := resolved(t, node, fields...)
		got = append(got, rev.ID+" "+rev.HostState)
	}
	want := []string{"8f5f0767c8 ", "9e75bf5c29 3e07c361b8", "f2ca581424 429900fca0", "430b67a48a 555d75a653"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyADisruptiveSettingChangesTheHostState(t *testing.T) {
	const driver, live = `driver: {modules: [{name: m}]}`, `{device: npu, attribute: power/control, value: "on"}`
	var got []string
	for _, fields := range [][]string{
		{driver},
		{driver, `settings: []`, `rollout: {disruptive: false}`},
		{driver, `settings: [` + live + `]`},
		{driver, `settings: [` + live + `, {device: npu, attribute: partition, value: $(ARCH), disruptive: true}]`},
		{`settings: [` + live + `]`},
		{driver, `rollout: {reboot: true}`},
	} {
		rev := resolved(t, expr.Node{Arch: "amd64"}, fields...)
		got = append(got, rev.ID+" "+rev.HostState)
	}
	// These are stored in clusters, like those above.
	want := []string{
		"63decf65d8 395cead2ef", "63decf65d8 395cead2ef", "e733e466c2 395cead2ef", "afa7c11b12 1c706ad7d0", "87d47634f9 83a27cc5f1", "0fd938aac6 395cead2ef",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestALongValueCannotTakeUnboundedMemoryOrTime(t *testing.T) {
	node := &expr.Node{Annotations: map[string]string{"x": strings.Repeat("a", 200_000)}}
	for pattern, want := range map[string]string{"a*": "more than 256 KiB", "(a{1,999})*": "its pattern can check"} {
		set := docs.Set(t, docs.Rule("r", `when: "true"`, `vars: {V: {expression: "annotation('x')", pattern: "`+pattern+`"}}`,
			`workload: {spec: {containers: [{name: c, image: i, args: ["`+strings.Repeat("$(V)", 100_000)+`"]}]}}`))
		if _, err := New(set.Rule("r")).On(node, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with the pattern %s: got %.200v, want %s", pattern, err, want)
		}
	}
}

func TestVersions(t *testing.T) {
	const sum = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	mapped := func(image string) string {
		return `driver: {modules: [{name: m}], kernelMappings: [{regexp: ., image: "` + image + `"}]}`
	}
	for want, fields := range map[string][]string{
		"570.1":           {`vars: {A: {value: r.example.com}, DRIVER_VERSION: {value: "570.1"}}`, mapped("$(A)/gpu:$(DRIVER_VERSION)")},
		"gpu:6.8.0":       {`vars: {VERSION: {value: unused}}`, mapped("r.example.com:5000/team/gpu:$(KERNEL_FULL_VERSION)")},
		"gpu:pinned":      {mapped("r.example.com/gpu:pinned@sha256:" + sum)},
		"demo-1.0.tar.gz": {`driver: {modules: [{name: m}], build: {image: gcc, source: {url: "https://example.com/demo-1.0.tar.gz?token=a/b", sha256: ` + sum + `}}}`},
		sum[:12]:          {`driver: {modules: [{name: m}], build: {image: gcc, source: {git: "https://example.com/demo", commit: ` + sum[:40] + `}}}`},
		"":                {`driver: {modules: [{name: m}]}`},
	} {
		if got := resolved(t, expr.Node{Kernel: "6.8.0"}, fields...).Version(); got != want {
			t.Errorf("%s has the version %q, want %q", fields, got, want)
		}
	}
}
