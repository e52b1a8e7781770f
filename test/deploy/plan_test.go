package deploy_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

type (
	set  = map[string]string
	list = []string
)

// scenario is one node, and what a file of documents must give it.
type scenario struct {
	name string

	node, kernel, arch  string
	devices             []device
	labels, annotations set

	found  set  // some of its device labels, without their prefix; "" for absent
	rules  list // all of them
	modes  set
	pool   string
	images list   // all but hwrules' own
	has    list   // text in the generated manifests
	says   string // text in a verdict's message
}

type plan struct {
	Nodes []struct {
		Rules    list
		Modes    set
		Pool     string
		Verdicts []struct{ Message string }
	}
	DaemonSets []appsv1.DaemonSet
	Installers []corev1.Pod
}

func hwrules(t *testing.T, args ...string) string {
	t.Helper()
	binary, err := lab.Binary("hwrules")
	lab.Check(t, err)
	cmd := exec.Command(binary, args...)
	cmd.Dir = lab.Root()
	out, err := lab.Output(cmd)
	lab.Check(t, err)
	return out
}

// plan goes the whole way: devices to labels by `scan`, and labels to pods by `plan`.
func (s scenario) plan(t *testing.T, file string) (set, plan) {
	t.Helper()
	name := cmp.Or(s.node, "node-1")
	var scan struct{ Labels set }
	lab.Check(t, json.Unmarshal([]byte(hwrules(t, "scan", "--node-name", name, "-f", file, "--sysfs", tree(t, s.devices), "-o", "json")), &scan))

	node := lab.NewNode(name, s.labels)
	maps.Copy(node.Labels, scan.Labels)
	node.TypeMeta, node.Annotations = metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, s.annotations
	info := &node.Status.NodeInfo
	info.KernelVersion, info.Architecture = cmp.Or(s.kernel, info.KernelVersion), cmp.Or(s.arch, info.Architecture)
	node.Labels[corev1.LabelArchStable] = info.Architecture
	nodes, err := json.Marshal(node)
	lab.Check(t, err)
	path := t.TempDir() + "/nodes.json"
	lab.Check(t, os.WriteFile(path, nodes, 0o644))

	var got plan
	lab.Check(t, json.Unmarshal([]byte(hwrules(t, "plan", "-f", file, "--nodes", path, "-o", "json")), &got))
	return scan.Labels, got
}

func (s scenario) run(t *testing.T, file string) {
	labels, got := s.plan(t, file)
	for key, want := range s.found {
		expect(t, "label "+key, labels[label.DevicePrefix+key], want)
	}
	if len(got.Nodes) != 1 {
		t.Fatalf("the plan has %d nodes, want 1", len(got.Nodes))
	}
	node := got.Nodes[0]
	anyOrder, empty := cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty()
	expect(t, "rules", node.Rules, s.rules, anyOrder, empty)
	expect(t, "modes", node.Modes, s.modes, empty)
	expect(t, "pool", node.Pool, s.pool)

	images, text := got.generated()
	expect(t, "images", images, s.images, anyOrder, empty)
	for _, want := range s.has {
		if !strings.Contains(text, want) {
			t.Errorf("the generated pods lack %s:\n%s", want, text)
		}
	}
	says := func(v struct{ Message string }) bool { return strings.Contains(v.Message, s.says) }
	if s.says != "" && !slices.ContainsFunc(node.Verdicts, says) {
		t.Errorf("no verdict says %q: %v", s.says, node.Verdicts)
	}
}

// generated returns the users' images in the plan's pods, and the pods' settings as lines of name=value.
func (p plan) generated() (images list, text string) {
	var pods []corev1.PodSpec
	for _, ds := range p.DaemonSets {
		pods = append(pods, ds.Spec.Template.Spec)
	}
	for _, pod := range p.Installers {
		pods = append(pods, pod.Spec)
	}
	var lines list
	for _, pod := range pods {
		for _, secret := range pod.ImagePullSecrets {
			lines = append(lines, "secret="+secret.Name)
		}
		for _, c := range containers(pod) {
			if !strings.Contains(c.Image, "hwrules") {
				images = append(images, strings.TrimPrefix(c.Image, "registry.example.com/"))
				lines = append(lines, "pull="+string(c.ImagePullPolicy), "args="+strings.Join(c.Args, " "))
			}
			for _, env := range c.Env {
				lines = append(lines, env.Name+"="+env.Value)
			}
		}
	}
	slices.Sort(images)
	return slices.Compact(images), strings.Join(lines, "\n")
}

// runScenarios fails for a file that has none, and for scenarios whose file is gone.
func runScenarios(t *testing.T, dir string, scenarios map[string][]scenario) {
	var files list
	for name := range scenarios {
		files = append(files, dir+"/"+name+".yaml")
	}
	expect(t, "files with scenarios", files, glob(t, dir+"/*.yaml"), cmpopts.SortSlices(strings.Compare))

	for name, cases := range scenarios {
		t.Run(name, func(t *testing.T) {
			file := dir + "/" + name + ".yaml"
			expectClean(t, file)
			for _, s := range cases {
				t.Run(s.name, func(t *testing.T) { s.run(t, file) })
			}
		})
	}
}

func expectClean(t *testing.T, file string) {
	t.Helper()
	binary, err := lab.Binary("hwrules")
	lab.Check(t, err)
	out, err := exec.Command(binary, "validate", "-f", lab.Root(file)).CombinedOutput()
	if err != nil || strings.Contains(string(out), "warning:") {
		t.Errorf("validate gave %v:\n%s", err, out)
	}
}
