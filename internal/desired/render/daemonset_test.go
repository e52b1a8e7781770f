package render

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
	"github.com/hwrules/hwrules/pkg/rule"
)

var options = Options{Namespace: "hw", Image: "hwrules:1", PullSecrets: []string{"ours"}}

func parse(t *testing.T, content string) *revision.Revision {
	t.Helper()
	rev := &revision.Revision{ID: "0123456789", Content: revision.Content{Rule: "rdma.a"}}
	if err := json.Unmarshal([]byte(content), &rev.Content); err != nil {
		t.Fatal(err)
	}
	if rev.Driver != nil || rev.VFIO != nil {
		rev.HostState = "state"
	}
	return rev
}

// rights lists each container in order, with its privilege or added capabilities.
func rights(pod corev1.PodSpec) []string {
	var list []string
	for _, c := range containers(&pod) {
		text := c.Name
		if s := c.SecurityContext; s != nil && s.Privileged != nil && *s.Privileged {
			text += " privileged"
		} else if s != nil && s.Capabilities != nil && len(s.Capabilities.Add) > 0 {
			text += " " + string(s.Capabilities.Add[0])
		}
		list = append(list, text)
	}
	return list
}

func check[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

const everything = `{
	"waitFor": ["base"], "expose": {"device": "d"}, "imagePullPolicy": "Never",
	"driver": {"image": "driver:1", "modules": [{"name": "m", "parameters": {"p": "$(HOME)"}}], "installer": {"image": "i"},
		"daemon": {"spec": {"hostPID": true, "initContainers": [{"name": "fetch"}],
			"containers": [{"name": "driver", "readinessProbe": {"successThreshold": 3, "exec": {"command": ["ok"]}}}],
			"volumes": [{"name": "host", "hostPath": {"path": "/d"}}]}}},
	"workload": {"metadata": {"labels": {"app": "a"}}, "spec": {"serviceAccountName": "sa", "securityContext": {"runAsUser": 1000},
		"initContainers": [{"name": "setup"}], "containers": [{"name": "main"}],
		"volumes": [{"name": "data", "emptyDir": {}}]}}}`

func TestContainersStartInOrder(t *testing.T) {
	rev := parse(t, everything)
	ds := DaemonSet(rev, options)
	pod := ds.Spec.Template.Spec
	check(t, "containers", []string{
		"hwrules-wait", "hwrules-copy", "hwrules-apply SYS_MODULE", "fetch", "driver", "setup",
		"hwrules-watch MKNOD", "main",
	}, rights(pod))
	check(t, "selector", map[string]string{"rule.hwrules.io/rdma.a": rev.ID}, pod.NodeSelector)
	check(t, "labels", map[string]string{"app": "a", RuleLabel: "rdma.a", RevisionLabel: rev.ID}, ds.Spec.Template.Labels)
	check(t, "tolerations", []corev1.Toleration{{Operator: "Exists"}}, pod.Tolerations)
	check(t, "input", parse(t, everything), rev)
	check(t, "second run", ds, DaemonSet(rev, options))
	check(t, "stored content", rev, parse(t, ds.Annotations[ContentAnnotation]))

	apply := pod.InitContainers[2]
	check(t, "apply", []string{"driver:1", "Never", "/hwrules-bin/hwrules-apply"}, []string{apply.Image, string(apply.ImagePullPolicy), apply.Command[0]})
	spec, err := protocol.ParseSpec(apply.Env[0].Value)
	if err != nil || strings.Contains(apply.Env[0].Value, "$") || spec.Modules[0].Parameters["p"] != "$(HOME)" || spec.DirName != "/opt" {
		t.Errorf("spec %s: %v", apply.Env[0].Value, err)
	}
}

func TestDaemonAndWorkloadShareAPod(t *testing.T) {
	pod := DaemonSet(parse(t, everything), options).Spec.Template.Spec
	daemon, workload := pod.InitContainers[4], pod.Containers[1]
	if probe := daemon.StartupProbe; *daemon.RestartPolicy != "Always" || probe.SuccessThreshold != 1 || probe.FailureThreshold < 360 {
		t.Errorf("not a patient sidecar: %v", daemon)
	}
	if !pod.HostPID || pod.SecurityContext.RunAsUser != nil || *workload.SecurityContext.RunAsUser != 1000 {
		t.Errorf("the daemon lost hostPID, or shares the workload's user: %v", pod)
	}
	check(t, "volumes", []string{"host", "data"}, []string{pod.Volumes[0].Name, pod.Volumes[1].Name})
	for _, c := range containers(&pod) {
		hidden := slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == noTokenMount.Name })
		check(t, c.Name+" is kept from the token", len(c.Command) > 0, hidden)
	}
}

func TestPrivilegeOnlyWhereNeeded(t *testing.T) {
	for content, want := range map[string]string{
		`{"driver": {}}`:                                   "hwrules-apply SYS_MODULE",
		`{"driver": {"verifyOnly": true}}`:                 "hwrules-apply",
		`{"driver": {}, "persist": true}`:                  "hwrules-apply privileged",
		`{"vfio": {"device": "d"}}`:                        "hwrules-apply privileged",
		`{"driver": {"image": "i", "firmwarePath": "/f"}}`: "hwrules-apply privileged",
	} {
		pod := DaemonSet(parse(t, content), options).Spec.Template.Spec
		got := rights(pod)
		check(t, content, []string{want, "hwrules-watch"}, got[len(got)-2:])
		check(t, "token", new(false), pod.AutomountServiceAccountToken)
	}
}

// CRI-O refuses such a mount of any directory that holds its storage, and the kubelet does not fall back.
func TestOnlySysfsIsMountedRecursivelyReadOnly(t *testing.T) {
	pod := DaemonSet(parse(t, everything), options).Spec.Template.Spec
	var recursive []string
	for _, c := range containers(&pod) {
		for _, mount := range c.VolumeMounts {
			if mount.RecursiveReadOnly != nil {
				recursive = append(recursive, mount.Name)
			}
			if mount.Name == rootMount.Name {
				check(t, c.Name+" has the root read-only", true, mount.ReadOnly)
			}
		}
	}
	check(t, "recursive mounts", []string{sysMount.Name}, recursive)
}

func TestThePluginMayOnlyMakeNodes(t *testing.T) {
	pod := DaemonSet(parse(t, `{"expose": {"device": "d"}}`), options).Spec.Template.Spec
	check(t, "containers", []string{"hwrules-expose MKNOD"}, rights(pod))
	var hostPaths []string
	for _, volume := range pod.Volumes {
		hostPaths = append(hostPaths, volume.HostPath.Path)
	}
	check(t, "host paths", []string{
		"/sys", "/dev/hwrules", "/var/lib/kubelet/device-plugins", "/etc/kubernetes/node-feature-discovery/features.d/.hwrules/reports", "/var/lib/kubelet/pod-resources",
	}, hostPaths)
}

func TestOnlyTheDRADriverHasAToken(t *testing.T) {
	o := options
	o.KubeletRootDir = "/srv/kubelet"
	pod := DaemonSet(parse(t, `{"expose": {"device": "d", "via": "DRA"}, "driver": {"modules": [{"name": "m"}]},
		"workload": {"spec": {"containers": [{"name": "app"}]}}}`), o).Spec.Template.Spec
	check(t, "containers", []string{"hwrules-apply SYS_MODULE", "hwrules-watch", "hwrules-dra MKNOD", "app"}, rights(pod))
	check(t, "account", DRAServiceAccount, pod.ServiceAccountName)
	check(t, "automounting", new(false), pod.AutomountServiceAccountToken)
	mounts := map[string][]string{}
	for _, c := range containers(&pod) {
		for _, mount := range c.VolumeMounts {
			mounts[mount.MountPath] = append(mounts[mount.MountPath], c.Name)
		}
	}
	for _, dir := range []string{noTokenMount.MountPath, "/srv/kubelet/plugins_registry", "/srv/kubelet/plugins/rdma.a.hwrules.io", "/var/run/cdi", "/dev/hwrules"} {
		check(t, "who has "+dir, []string{DRAContainer}, mounts[dir])
	}
}

func TestWorkloadAloneDoesNotDependOnHwrules(t *testing.T) {
	rev := parse(t, `{"workload": {"spec": {"containers": [{"name": "app", "image": "app:1"}]}}}`)
	check(t, "after an upgrade", DaemonSet(rev, options), DaemonSet(rev, Options{Namespace: "hw", Image: "hwrules:2"}))
}

func TestTemplateHashFollowsWhatPodsUse(t *testing.T) {
	hash := func(vendor, attribute string) string {
		o := options
		o.Devices = map[string]device.Spec{
			"d":       {Match: []device.Match{{USB: &device.USB{Vendor: device.Values{vendor}}, Attributes: map[string]string{"a": attribute}}}},
			attribute: {},
		}
		rev := &revision.Revision{Content: revision.Content{Rule: "r", Expose: &rule.Expose{Device: "d"}}}
		return DaemonSet(rev, o).Spec.Template.Annotations[TemplateAnnotation]
	}
	if hash("1", "x") == hash("2", "x") || hash("1", "x") != hash("1", "y") {
		t.Error("the hash must change with the Device's ids, and with nothing else of the catalog")
	}
}

func TestPriorityIsForPodsThatHoldOurContainers(t *testing.T) {
	critical := options
	critical.PriorityClass = "critical"
	for content, want := range map[string]string{
		`{"driver": {}}`: "critical",
		`{"driver": {}, "workload": {"spec": {"priorityClassName": "own"}}}`: "own",
		`{"workload": {"spec": {"containers": [{"name": "c"}]}}}`:            "",
	} {
		check(t, content, want, DaemonSet(parse(t, content), critical).Spec.Template.Spec.PriorityClassName)
	}
}
