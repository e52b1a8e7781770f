package ruleset_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/rules"
)

func document(kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: hwrules.io/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
}

// workload is a Rule with further fields in its pod and in its container.
func workload(pod, container string) string {
	return document("Rule", "a", "when: true, workload: {spec: {containers: [{name: c, image: i, "+container+"}], "+pod+"}}")
}

func driver(fields string) string { return document("Rule", "a", "when: true, driver: {"+fields+"}") }

func ruleWith(name, fields string) string {
	return document("Rule", name, "when: true, driver: {modules: [{name: m}]}, "+fields)
}

func building(recipe string) string {
	return document("Rule", "a", "when: true, driver: {modules: [{name: m}], build: "+recipe+"}")
}

func load(text string) (*ruleset.Set, string) {
	set, diags := ruleset.Load([]yamldoc.File{{Name: "f", Data: []byte(text)}})
	var lines []string
	for _, d := range diags {
		lines = append(lines, d.String())
	}
	return set, strings.Join(lines, "\n")
}

// reports checks that a text draws exactly one diagnostic, at the place that § marks.
func reports(t *testing.T, marked, want string) {
	t.Helper()
	before, after, _ := strings.Cut(marked, "§")
	want = fmt.Sprintf("f:%d:%d: %s", strings.Count(before, "\n")+1, len(before)-strings.LastIndex(before, "\n"), want)
	set, got := load(before + after)
	if !strings.HasPrefix(got, want) || strings.Contains(got, "\n") || (set != nil) != strings.Contains(want, "warning:") {
		t.Errorf("%s got %s\nwant %s", marked, got, want)
	}
}

func TestFaultsOfOneDocument(t *testing.T) {
	for _, tc := range [][2]string{
		{document("§Rul", "a", ""), `unknown kind "Rul"; did you mean "Rule"?`},
		{document("§Module", "a", ""), "a Module is not a hwrules document; convert it"},
		{strings.Replace(document("Rule", "a", "when: true"), "spec", "§spec", 1), "a Rule needs at least one of driver"},
		{strings.Replace(document("Rule", "a", "driver: {modules: [{name: m}]}"), "spec", "§spec", 1), "a Rule needs when or nodeSelector"},
		{document("Rule", "a", "when: §'', nodeSelector: {}, expose: {device: ups}"), "when is empty"},
		{ruleWith("a", "nodeSelector: {§matchLabels: }"), "matchLabels is empty"},
		{ruleWith("a", "nodeSelector: {matchLabels: {ready.hwrules.io/b: §true}}"), "ready.hwrules.io/b is written by hwrules"},
		{ruleWith("a", "nodeSelector: {matchExpressions: [{key: k, operator: §in, values: v}]}"), `unknown operator "in"; did you mean "In"?`},
		{ruleWith("a", "nodeSelector: {matchExpressions: [{key: k, operator: §In}]}"), "In needs values"},
		{ruleWith("a", "§nodeSelector: "), "warning: nodeSelector is empty"},
		{ruleWith("a", "§mode: "), "warning: mode is empty"},
		{ruleWith("a", "§vfio: "), "warning: vfio is empty, so it counts as absent"},
		{ruleWith("a", "§requires: ~"), "warning: requires is empty"},
		{ruleWith("a", "rollout: {§unload: null}"), "warning: unload is empty"},
		{ruleWith("a", "nodeSelector: {matchLabels: {§gpu: }}"), `warning: "gpu" is empty; give it a value`},
		{workload("", "securityContext: {§privileged: }"), "warning: privileged is empty"},
		{document("Pool", "p", "nodeSelector: {}, §maxUnavailable: "), "warning: maxUnavailable is empty"},
		{document("Pool", "p", "§nodeSelector: "), "a Pool needs a nodeSelector"},
		{document("WorkloadMode", "m", "values: a, default: a, §choose: "), "warning: choose is empty"},
		{
			document("WorkloadMode", "m", `values: a, default: a, choose: "deviceCount(§'hailo') >= 8 ? 'a' : ''"`),
			`warning: choose goes by the device "hailo", so a card that fails`,
		},
		{ruleWith("a", "expose: {device: conbee, nodes: [tty, §ttyACM0]}"), `warning: "ttyACM0" is a name in /dev`},
		{ruleWith("a", "group: §rdma."), "invalid group"},
		{document("Rule", "a", "when: true, driver: {modules: [{name: m}], verifyOnly: true, §kernelMappings: [{regexp: x}]}"), "warning: kernelMappings has no effect with verifyOnly"},
		{document("Rule", "a", "when: true, driver: {modules: [{name: m}], verifyOnly: true}, rollout: {rebootIfNeeded: §true}"), "warning: rebootIfNeeded has no effect with verifyOnly"},
		{document("Rule", "a", "when: true, driver: {modules: [{name: m}], §build: {source: {path: /src}}}"), "build needs an image"},
		{building("{image: i, §source: {path: /src, git: 'https://example.com/a'}}"), "source needs exactly one of url, git and path"},
		{building("{image: i, source: {path: /src}, firmwareDownloads: [§{name: a.bin, url: 'https://example.com/a'}]}"), "the source needs sha256"},
		{building("{image: i, source: {path: /src}, firmwareDownloads: [{name: §../a.bin, url: 'https://example.com/a', sha256: " + strings.Repeat("0", 64) + "}]}"), `name is "../a.bin"; expected the name by which the driver asks`},
		{building("{image: i, §source: {url: 'https://example.com/a.tar'}}"), "the source needs sha256"},
		{building("{image: i, source: {url: 'https://example.com/a.tar', sha256: §abc}}"), "sha256 is \"abc\"; expected the file's checksum"},
		{building("{image: i, source: {git: 'https://example.com/a', commit: §v1.0}}"), "commit is \"v1.0\"; expected all 40 digits"},
		{building("{image: i, source: {git: §'git@example.com:a', commit: " + strings.Repeat("a", 40) + "}}"), "invalid URL"},
		{building("{image: i, source: {path: §src}}"), "path is \"src\"; expected an absolute path"},
		{building("{image: i, source: {path: /src, commit: §abc}}"), "commit goes with git"},
		{building("{image: i, source: {path: /src}, patches: [§fix.patch]}"), "this is not a patch"},
		{building("{image: i, source: {path: /src}, command: §'make KDIR=$(KERNEL_DIR)'}"), "warning: a shell runs $(KERNEL_DIR) as a command"},
		{building("{image: i, source: {path: /src}, directory: §../src}"), "directory is \"../src\""},
		{building("{image: i, source: {path: /src}, env: {HWRULES_SPEC: §x}}"), "invalid variable name"},
		{building("{image: i, source: {path: /src}, sign: {secret: §My Key}}"), "invalid name \"My Key\""},
		{strings.Replace(building("{image: i, source: {path: /src}, patches: ['@@ "+strings.Repeat("$", 20_000)+"']}"), "build", "§build", 1), "the build has more than 100 KiB"},
		{ruleWith("a", "priority: §1"), "warning: priority has no effect"},
		{ruleWith("a", "vars: {§ARCH: {value: x}}"), "ARCH is built in"},
		{ruleWith("a", "vars: {§V: {expression: node.name}}"), "variable V needs a pattern"},
		{ruleWith("a", "vars: {§V: {}}"), "variable V needs exactly one"},
		{ruleWith("a", "vars: {V: {value: §ab, pattern: a|b}}"), `"ab" does not match`},
		{ruleWith("a", "vars: {V: {value: a, pattern: §a)|(b}}"), "invalid regular expression"},
		{ruleWith("a", "rollout: {drain: §all}"), `unknown drain "all"; did you mean "All"?`},
		{ruleWith("a", "rollout: {maxStarting: §0}"), `maxStarting is "0"; expected a whole number from 1`},
		{ruleWith("a", "rollout: {timeout: §0s}"), "timeout is 0s"},
		{ruleWith("a", "rollout: {reboot: true, disruptive: §false}"), "disruptive is false, but a reboot always takes a slot"},
		{ruleWith("a", "settings: [{device: ups, attribute: §../1-2/power/control, value: on}]"), `attribute "../1-2/power/control" does not stay below`},
		{ruleWith("a", "settings: [{device: ups, attribute: §/sys/power/state, value: on}]"), `attribute "/sys/power/state" does not stay below`},
		{ruleWith("a", "settings: [{device: ups, attribute: §'a[', value: on}]"), `attribute "a[" is no valid glob`},
		{ruleWith("a", "settings: [{device: ups, attribute: §sriov_numvfs, value: 1}]"), "sriov_numvfs is no setting; make virtual functions with sriov"},
		{ruleWith("a", "settings: [{device: ups, attribute: §'*/remove', value: 1}]"), "remove is no setting"},
		{ruleWith("a", "settings: [§{device: ups, value: 1}]"), "attribute is missing"},
		{ruleWith("a", "settings: [§{device: ups, attribute: a}]"), "value is missing"},
		{ruleWith("a", `settings: [{device: ups, attribute: a, value: §"1\n2"}]`), `value is "1\n2"; expected one line`},
		{ruleWith("a", "settings: [{device: ups, attribute: a, value: §$(B)}]"), "unknown variable $(B)"},
		{ruleWith("a", "settings: [{device: §upss, attribute: a, value: 1}]"), `no Device is named "upss"`},
		{ruleWith("a", "settings: [{device: ups, attribute: a, value: 1}, {device: ups, attribute: §a, value: 2}]"), `"a" of Device "ups" is set twice`},
		{ruleWith("a", "§settings: ["+strings.Repeat("{device: ups},", 65)+"]"), "65 settings; expected at most 64"},
		{
			document("Rule", "a", "when: true, driver: {daemon: {spec: {containers: [{name: c, image: i}]}}}, §settings: [{device: ups, attribute: a, value: 1}]"),
			"a rule with a daemon or a disruptive workload cannot have settings",
		},
		{ruleWith("a", "imagePullPolicy: §Sometimes"), "unknown imagePullPolicy"},
		{ruleWith("a", "expose: {device: ups, nodes: [§'/dev/dri/[']}"), `"/dev/dri/[" is not a glob`},
		{ruleWith("a", "expose: {device: ups, also: [§ups]}"), `"ups" is the Device that the rule exposes`},
		{ruleWith("a", "expose: {device: ups, resource: §ups}"), "invalid resource"},
		{ruleWith("a", "expose: {device: ups, via: §dra}"), `unknown via "dra"; did you mean "DRA"?`},
		{ruleWith("a", "expose: {device: ups, onLoss: §keep}"), `unknown onLoss "keep"; did you mean "Keep"?`},
		{ruleWith("4g", "expose: {device: ups, via: §DRA}"), "with DRA, the rule's name must start with a letter"},
		{ruleWith("a", "expose: {device: ups, via: DRA}, workload: {§spec: {serviceAccountName: mine, containers: [{name: c, image: i}]}}"), "with DRA the rule's pod runs under the driver's service account"},
		{ruleWith("a", "expose: {device: ups, rename: {§ttyUSB0: /dev/a}}"), `"ttyUSB0" is not a device node's path`},
		{ruleWith("a", "expose: {device: ups, rename: {/dev/tty*: §/dev/a*}}"), "a node cannot be renamed to"},
		{ruleWith("a", "expose: {device: ups, rename: {/dev/tty*: §/dev/../etc/a}}"), "a node cannot be renamed to"},
		{ruleWith("a", "expose: {device: ups, mounts: [{hostPath: §run/udev}]}"), "hostPath is"},
		{ruleWith("a", "expose: {device: ups, mounts: [§{hostPath: /dev/}]}"), "a mount at /dev would hide"},
		{ruleWith("a", "expose: {device: ups, mounts: [{hostPath: /a}, §{hostPath: /b, path: /a}]}"), "an earlier mount is at /a too"},
		{ruleWith("a", "expose: {device: ups, shares: §0}"), "shares is 0"},
		{ruleWith("a", "expose: {device: ups, nodes: §dev/ttyUSB0}"), "invalid subsystem"},
		{ruleWith("a", "expose: {device: ups, path: §/dev/../x}"), "path is"},
		{ruleWith("a", "expose: {device: ups}, workload: {spec: {containers: [{name: c, image: i, resources: {limits: {§hwrules.io/ups: 1}}}]}}"), "the pod requests hwrules.io/ups"},
		{driver("modules: [§{name: a, device: ups}]"), "a module needs exactly one"},
		{driver("modules: [{name: a-b}, {name: §a_b}]"), `module "a_b" is listed twice`},
		{driver("modules: [{name: a}], remove: §a"), `module "a" is both loaded and removed`},
		{driver(`modules: [{name: a, parameters: {p: §"1\n2"}}]`), "parameter p is"},
		{driver("modules: [{name: a, parameters: {p: $$(A)-§$(B)}}]"), "unknown variable $(B)"},
		{driver("remove: a, kernelMappings: [{literal: k, image: 'i:§$(KERNEL_XY)'}]"), "unknown variable $(KERNEL_XY); did you mean"},
		{driver("remove: a, kernelMappings: [{literal: k, image: §'i:$ARCH'}]"), `invalid image "i:$ARCH"; write a variable as $(NAME)`},
		{driver("remove: a, kernelMappings: [{literal: k, image: 'i:§${ARCH}'}]"), "${ARCH} is not this rule's variable; write that as $(ARCH)"},
		{driver("remove: a, kernelMappings: [§{image: i}]"), "a kernel mapping needs exactly one"},
		{driver("§installer: {command: x}"), "the container has no image"},
		{driver("daemon: {§spec: {}}"), "the pod has no containers"},
		{document("Rule", "a", "when: true, driver: {daemon: {spec: {containers: [{name: c, image: i}]}}}, workload: {spec: {containers: [{name: §c, image: i}]}}"), `the container name "c" is already used`},
		{workload("restartPolicy: §Never", ""), "restartPolicy is"},
		{workload("nodeName: §n", ""), "a DaemonSet's pod cannot have nodeName"},
		{workload("volumes: [{name: §hwrules-dev}]", ""), "volume names starting hwrules-"},
		{workload("nodeSelector: {mode.hwrules.io/m: §a}", ""), "mode.hwrules.io/m is written by hwrules"},
		{workload("volumes: [{name: devs}]", "volumeMounts: [{name: §dev, mountPath: /dev}]"), `no volume is named "dev"; did you mean "devs"?`},
		{workload("", "resources: {requests: {example.com/x: §1}}"), "a request for example.com/x needs an equal limit"},
		{workload("", "command: §sleep 1"), "warning: command is one word"},
		{document("WorkloadMode", "m", "values: [a, b], default: §other"), `unknown default "other"; expected a or b`},
		{document("WorkloadMode", "m", "values: [a, §a], default: a"), `the value "a" is empty or repeated`},
		{document("WorkloadMode", "m", "values: a, default: a, label: §mode.hwrules.io/m"), "mode.hwrules.io/m is written by hwrules"},
		{document("WorkloadMode", "m", "values: a, default: a, choose: §true"), "the expression gives bool; expected string"},
		{document("Pool", "p", "nodeSelector: {}, maxUnavailable: §101%"), `maxUnavailable is "101%"`},
		{document("Pool", "p", "nodeSelector: {}, rdmaMode: §private"), "unknown rdmaMode"},
	} {
		reports(t, tc[0], tc[1])
	}
}

func TestAnyNumberOfBlanksLeavesTheRestOfADocumentRead(t *testing.T) {
	set, diags := load(workload("hostNetwork: true", "env: ["+strings.Repeat("{name: A, value: },", 2*yamldoc.MaxErrors)+"]"))
	if set == nil || !set.Rule("a").Spec.Workload.Spec.HostNetwork {
		t.Errorf("got %+v and %.200s", set, diags)
	}
}

func TestRulesAreCompiledWithTheirDefaults(t *testing.T) {
	set, diags := load(document("Rule", "a", `when: true, vars: {V: {expression: node.arch, pattern: a|b}},
  driver: {installer: {image: 'i:$(V)', args: [$(UNKNOWN)]}, kernelMappings: [{literal: 6.1.21-v8+}]}`) +
		document("Rule", "b", "nodeSelector: {}, vfio: {device: nvidia-gpu}, rollout: {timeout: 1m, maxStarting: '2'}") +
		document("WorkloadMode", "m", "values: [x], default: x"))
	if diags != "" {
		t.Fatal(diags)
	}
	a, b := set.Rule("a"), set.Rule("b")
	if a.Timeout != 10*time.Minute || b.Timeout != time.Minute {
		t.Errorf("a has the timeout %s, and b %s", a.Timeout, b.Timeout)
	}
	if a.Selector != nil || b.When != nil || !b.Selector.Empty() || b.Spec.Rollout.MaxStarting.IntVal != 2 {
		t.Errorf("got %+v and %+v", a, b)
	}
	if got := fmt.Sprint(a.Kernels[0], " ", a.Vars[0].Pattern, " ", set.Mode("m").Label); got != `^6\.1\.21-v8$ ^(?:a|b)$ hwrules.io/mode.m` {
		t.Error(got)
	}
}

func TestAFileThatWouldTakeLongToCompileIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		strings.Repeat(document("Rule", "a", "expose: {device: ups}, when: node.name == '"+strings.Repeat("x", 4000)+"'"), 30):         "more than 100000 characters of CEL",
		driver("remove: a, kernelMappings: [&a {regexp: '" + strings.Repeat("a{1000}", 140) + "'}" + strings.Repeat(", *a", 99) + "]"): "more than 100000 characters of CEL",
		driver("remove: [" + strings.Repeat("a.ko,", 5000) + "]"):                                                                      "more follow",
	} {
		if set, got := load(text); set != nil || !strings.Contains(got, want) || strings.Count(got, "\n") > yamldoc.MaxErrors {
			t.Errorf("got %.500s, want %s", got, want)
		}
	}
}

// Run it with -fuzzminimizetime 1x, or it tries only a handful of inputs a minute.
func FuzzLoad(f *testing.F) {
	for _, pattern := range []string{"*.yaml", "devices/coral.yaml"} {
		names, _ := fs.Glob(rules.FS, pattern)
		for _, name := range names {
			data, _ := rules.FS.ReadFile(name)
			f.Add(data)
		}
	}
	f.Add([]byte(workload("volumes: [&v {name: v}, {<<: *v, name: w}]", "resources: {limits: {cpu: 1}}")))
	f.Add([]byte(ruleWith("a", "after: g, mode: {m: x}") + ruleWith("b", "group: g") + document("WorkloadMode", "m", `values: x, default: x, choose: "label('a')"`)))
	f.Add(fmt.Appendf(nil, "kind: List\nitems:\n- kind: ConfigMap\n  data:\n    a: %q\n    b: |\n      kind: Pool", document("Pool", "p", "nodeSelector: {}, rdmaMode: shared")))
	f.Fuzz(func(t *testing.T, data []byte) {
		set, diags := ruleset.Load([]yamldoc.File{{Name: "f", Data: data}})
		if (set == nil) != diags.HasErrors() {
			t.Fatalf("set is %v, with %v", set, diags)
		}
		for _, d := range diags {
			if d.Line < 1 || d.Column < 1 || d.Message == "" {
				t.Fatalf("no place or no message: %#v", d)
			}
		}
	})
}
