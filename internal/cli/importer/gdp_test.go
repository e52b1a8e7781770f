package importer_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/internal/cli/importer"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

const (
	kvm         = `{name: kvm, groups: [{count: 3, paths: [{path: /dev/kvm}]}]}`
	kvmConfig   = `{devices: [` + kvm + `]}`
	pluginImage = "image: ghcr.io/squat/generic-device-plugin"
)

func daemonSet(container, pod string) string {
	return "kind: DaemonSet\nspec: {template: {spec: {containers: [{" + container + "}], " + pod + "}}}\n"
}

func configMap(name, config string) string {
	return "kind: ConfigMap\nmetadata: {name: " + name + "}\ndata:\n  config.yaml: |\n    " + config + "\n"
}

func mounts(name string) string { return "volumes: [{name: v, configMap: {name: " + name + "}}]" }

// files takes names and contents in turn.
func files(pairs ...string) []yamldoc.File {
	var all []yamldoc.File
	for i := 0; i < len(pairs); i += 2 {
		all = append(all, yamldoc.File{Name: pairs[i], Data: []byte(pairs[i+1])})
	}
	return all
}

var resourceLine = regexp.MustCompile(`resource: (\S+)`)

func resources(result importer.Result) string {
	var names []string
	for _, found := range resourceLine.FindAllSubmatch(result.Documents, -1) {
		names = append(names, string(found[1]))
	}
	return strings.Join(names, " ")
}

func TestEveryWrapperGivesTheSameRule(t *testing.T) {
	const (
		config   = `{domain: a.io, devices: [` + kvm + `]}`
		args     = `args: [--domain=a.io, --device, '` + kvm + `']`
		template = `{controllers: {main: {containers: {app: {image: {repository: squat/generic-device-plugin}, %s}}}}, %s}`
	)
	want := run(t, "config", []byte(config)).Documents
	if !strings.Contains(string(want), "device: kvm\n    resource: a.io/kvm\n    shares: 3\n") {
		t.Fatalf("got %s", want)
	}
	for name, text := range map[string]string{
		"arguments":          daemonSet(pluginImage+", "+args, ""),
		"a mirrored image":   daemonSet("image: registry.example.com/devices, "+args, ""),
		"command":            daemonSet(pluginImage+", command: [/generic-device-plugin, --domain, a.io, '--device="+kvm+"']", ""),
		"ConfigMap":          configMap("c", config),
		"ConfigMap first":    configMap("c", kvmConfig) + "---\n" + daemonSet(pluginImage+", args: [--domain=a.io, --config=/c/config.yaml]", mounts("c")),
		"the default config": daemonSet(pluginImage+", env: [{name: DOMAIN, value: a.io}]", mounts("c")) + "---\n" + configMap("c", kvmConfig),
		"chart with env":     "env: {DOMAIN: a.io}\nconfig:\n  data: |\n    " + kvmConfig,
		"chart with a value": "deviceDomain: a.io\nconfig: {enabled: true, data: '" + kvmConfig + "'}",
		"devices as text":    "domain: a.io\ndevices: ['" + kvm + "']",
		"subchart":           "domain: other.io\nplugin: " + config,
		"HelmRelease":        "kind: HelmRelease\nspec: {values: " + fmt.Sprintf(template, args, "") + "}",
		"app-template":       fmt.Sprintf(template, "args: [--config, /c/d.yaml], env: {DOMAIN: a.io}", "configMaps: {c: {data: {d.yaml: '"+kvmConfig+"'}}}"),
		"Application":        "kind: Application\nspec:\n  source:\n    helm:\n      values: |\n        " + fmt.Sprintf(template, args, ""),
		"saved on Windows":   "\ufeff" + strings.ReplaceAll(configMap("c", config), "\n", "\r\n"),
		"edited since it was applied": "kind: ConfigMap\nmetadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '" +
			strings.Replace(config, "a.io", "b.io", 1) + "'}}\ndata: {a: '" + config + "'}",
		"repeated": config + "\n---\n" + config,
	} {
		if got := run(t, name, []byte(text)); got.Notes.HasErrors() || string(got.Documents) != string(want) {
			t.Errorf("%s gave %v\n%s", name, got.Notes, got.Documents)
		}
	}
}

func TestDomain(t *testing.T) {
	const (
		device   = "args: [--device, '" + kvm + "']"
		env      = ", env: [{name: DOMAIN, value: env.io}]"
		inConfig = "---\n{domain: config.io, devices: [" + kvm + "]}"
	)
	for _, c := range []struct{ name, input, option, want, note string }{
		{"old release", daemonSet(pluginImage+":0.1.0, "+device, ""), "", "squat.ai/kvm", ""},
		{"new release", daemonSet(pluginImage+":0.2.0@sha256:00, "+device, ""), "", "devic.es/kvm", ""},
		{"commit", daemonSet(pluginImage+":0123abc, "+device, ""), "", "squat.ai/kvm", "is assumed"},
		{"latest", daemonSet(pluginImage+":latest, "+device, ""), "", "devic.es/kvm", "is assumed"},
		{"envFrom", daemonSet(pluginImage+":0.2.0, envFrom: [{}], "+device, ""), "", "devic.es/kvm", "is assumed"},
		{"absent config", daemonSet(pluginImage+":0.2.0, command: [--config=c], "+device, ""), "", "devic.es/kvm", "is assumed"},
		{"chart", "{" + pluginImage + ":0.2.0, config: " + kvmConfig + "}", "", "devic.es/kvm", "is assumed"},
		{"option", kvmConfig, "option.io", "option.io/kvm", ""},
		{"config over option", inConfig, "option.io", "config.io/kvm", ""},
		{"variable over config", daemonSet(pluginImage+env, "") + inConfig, "", "env.io/kvm", ""},
		{"flag over variable", daemonSet(pluginImage+env+", args: [--domain=flag.io]", "") + inConfig, "", "flag.io/kvm", ""},
		{"valueFrom", daemonSet(pluginImage+", env: [{name: DOMAIN, valueFrom: {}}]", "") + inConfig, "", "", "filled in from elsewhere"},
		{"placeholder", "{domain: '${DOMAIN}', devices: [" + kvm + "]}", "option.io", "option.io/kvm", ""},
		{"invalid", "{domain: A/b, devices: [" + kvm + "]}", "option.io", "", "invalid domain"},
	} {
		result := importer.Options{DeviceDomain: c.option}.Import(files("input", c.input))
		notes := fmt.Sprint(result.Notes)
		if got := resources(result); got != c.want || !strings.Contains(notes, c.note) || c.note == "" && strings.Contains(notes, "domain") {
			t.Errorf("%s: got %q and %s, want %q and %q", c.name, got, notes, c.want, c.note)
		}
	}
}

func TestEachPluginGetsItsOwnConfig(t *testing.T) {
	plugin := func(domain, pod string) string {
		return daemonSet(pluginImage+", args: [--config=/c/config.yaml, --domain="+domain+"]", pod)
	}
	other := strings.ReplaceAll(kvmConfig, "kvm", "fuse")
	for _, c := range []struct {
		name       string
		files      []yamldoc.File
		want, note string
	}{
		{"by ConfigMap", files("1", plugin("a.io", mounts("a")), "2", plugin("b.io", mounts("b")), "3", configMap("b", other), "4", configMap("a", kvmConfig)),
			"a.io/kvm b.io/fuse", ""},
		{"by folder", files("a/ds.yaml", plugin("a.io", ""), "b/ds.yaml", plugin("b.io", ""), "b/c/config.yaml", other, "a/config.yaml", kvmConfig),
			"a.io/kvm b.io/fuse", ""},
		{"another's ConfigMap", files("1", plugin("a.io", mounts("a")), "2", configMap("b", other)), "devic.es/fuse", "add that file"},
		{"unclear", files("1", plugin("a.io", ""), "2", kvmConfig, "3", other), "", "could be the one at 2:1:2 or at 3:1:2"},
		{"flags replace the list", files("1", daemonSet(pluginImage+", args: [--config=c, --device, '"+kvm+"']", ""), "2", "{domain: a.io, "+other[1:]),
			"a.io/kvm", "ignores them"},
		{"one resource twice", files("1", kvmConfig, "2", strings.Replace(kvmConfig, "3", "4", 1)), "devic.es/kvm devic.es/kvm", "also defined at 1:1"},
		{"disabled", files("1", "config: {enabled: false, data: '"+kvmConfig+"'}"), "", "not enabled"},
		{"no devices", files("1", pluginImage), "", "given no devices"},
		{"flag and value as one", files("1", daemonSet(pluginImage+", args: ['--domain a.io', --device, '"+kvm+"']", "")), "devic.es/kvm", "has no flag"},
		{"broken text", files("1", configMap("c", kvmConfig+"]")), "", "1:5: invalid YAML"},
	} {
		result := importer.Import(c.files)
		if got := resources(result); got != c.want || !strings.Contains(fmt.Sprint(result.Notes, result.Left), c.note) {
			t.Errorf("%s: got %q and %v, want %q and %q", c.name, got, result.Notes, c.want, c.note)
		}
	}
}

func TestRulesKeepToThePluginsNodes(t *testing.T) {
	const container = pluginImage + ", args: [--device, '" + kvm + "']"
	affinity := func(terms string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}"
	}
	const term = "{matchExpressions: [{key: vm, operator: Exists}]}"
	for input, want := range map[string]string{
		daemonSet(container, "nodeSelector: {vm: host}"): "matchLabels:\n      vm: host\n",
		daemonSet(container, affinity(term)):             "- key: vm\n        operator: Exists\n",
		daemonSet(container, affinity(term+", "+term)):   "a nodeSelector has no alternatives",
		"defaultPodOptions: {nodeSelector: {all: x}}\ncontrollers: {a: {pod: {nodeSelector: {vm: host}}, containers: {b: {" + container + "}}}}": "matchLabels:\n      vm: host\n",
	} {
		result := run(t, "input", []byte(input))
		if got := string(result.Documents) + result.Summary(); !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %q", input, got, want)
		}
	}
}

func TestAShippedDeviceThatNFDReplacesIsNotUsed(t *testing.T) {
	const nfd = `{name: kvm, matchOn: [{usbId: {vendor: ["1cf1"]}}]}`
	if got := run(t, "input", []byte(kvmConfig+"\n---\n"+nfd)).Documents; !strings.Contains(string(got), "device: gdp-kvm\n") {
		t.Errorf("got %s", got)
	}
}
