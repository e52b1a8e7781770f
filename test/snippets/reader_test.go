package snippets_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	patience = 5 * time.Minute
	// garage is a node with a Coral and a ConBee.
	garage = "garage"
)

// reader has an empty cluster, a registry, a clone, and a folder of their own.
type reader struct {
	*lab.Cluster
	t     *testing.T
	fleet *kubelets.Fleet
	// registry stands in for registry.example.com.
	registry string
	// home is the reader's folder, and $HOME. Programs in its bin/ come first.
	home  string
	env   []string
	taken map[snippet]bool
}

func newReader(t *testing.T) *reader {
	c := lab.New(t, lab.Options{})
	r := &reader{
		Cluster: c, t: t, fleet: kubelets.Start(t.Context(), c.System.Client),
		registry: "localhost:" + install.Registry(t), home: t.TempDir(), taken: map[snippet]bool{},
	}
	kubelets.StartControlNode(t, c)
	devices := map[string]string{label.Scanned: "true", label.DevicePrefix + "coral-usb": "true", label.DevicePrefix + "conbee": "true"}
	hwrules, err := lab.Binary("hwrules")
	bin := filepath.Join(r.home, "bin")
	lab.Check(t, errors.Join(err, os.Mkdir(bin, 0o755), r.fleet.AddNode(t.Context(), garage, devices, kubelets.DevicesOnly)))
	r.env = append(install.QuickBuild(t), "HOME="+r.home, "GOBIN="+bin, "KUBECONFIG="+c.Kubeconfig,
		"PATH="+strings.Join([]string{bin, filepath.Dir(hwrules), filepath.Dir(lab.Tool("kubectl")), os.Getenv("PATH")}, ":"))
	// Go's own counters would outlast the test, and keep its folder from being removed.
	r.sh("go telemetry off")
	return r
}

func (r *reader) take(s snippet) string {
	r.taken[s] = true
	return s.text(r.t)
}

// sh runs commands in the clone, and returns their output.
func (r *reader) sh(script string) string {
	r.t.Helper()
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", strings.ReplaceAll(script, "registry.example.com", r.registry))
	cmd.Dir, cmd.Env = lab.Root(), r.env
	output, err := lab.Output(cmd)
	lab.Check(r.t, err)
	return output
}

// save writes a file into the reader's folder.
func (r *reader) save(name, text string) {
	r.t.Helper()
	lab.Check(r.t, os.WriteFile(filepath.Join(r.home, name), []byte(text), 0o644))
}

func (r *reader) link(name, target string) {
	r.t.Helper()
	lab.Check(r.t, os.Symlink(target, filepath.Join(r.home, name)))
}

// editedImage is in no rule until [edited] has put it there.
const editedImage = "example.com/edited:1"

// edited gives the first rule of a file a workload.
func edited(documents string) string {
	return strings.Replace(documents, "\nspec:\n", "\nspec:\n  workload: {spec: {containers: [{name: edited, image: '"+editedImage+"'}]}}\n", 1)
}

// runs waits until a rule is ready on a node, in one pod that has these images among its own.
func (r *reader) runs(node, rule string, images ...string) {
	r.t.Helper()
	lab.Eventually(r.t, patience, func() error {
		pods, err := r.Kubectl("get", "pods", "--all-namespaces", "--selector=hwrules.io/rule="+rule, "--field-selector=spec.nodeName="+node,
			"-o", `jsonpath={range .items[*]}{.status.phase} {.spec['initContainers','containers'][*].image}{"\n"}{end}`)
		for _, want := range append(images, "Running ") {
			if strings.Count(pods, "\n") != 1 || !strings.Contains(strings.ReplaceAll(pods, r.registry, "registry.example.com"), want) {
				state, _ := r.Kubectl("get", "node", node, "-o", "jsonpath={.metadata.annotations}")
				return errors.Join(err, fmt.Errorf("%s has the pods %q of %s; want one with %q: %s", node, pods, rule, want, state))
			}
		}
		return r.NodeLabel(node, label.ReadyPrefix+rule, "true")()
	})
}

// isClean waits until the cluster has nothing that hwrules installs or generates.
func (r *reader) isClean() {
	r.t.Helper()
	lab.Eventually(r.t, patience, func() error {
		objects, err := r.Kubectl("get", "--all-namespaces", "-o", "name",
			"daemonsets,deployments,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingwebhookconfigurations,mutatingwebhookconfigurations")
		keys, nodesErr := r.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata['labels','annotations']} {.items[*].spec.taints}")
		for line := range strings.Lines(objects) {
			if strings.Contains(line, "hwrules") || strings.HasPrefix(line, "daemonset") {
				return fmt.Errorf("%s is left", strings.TrimSpace(line))
			}
		}
		if strings.Contains(keys, "hwrules.io/") {
			return fmt.Errorf("the nodes are left with %s", keys)
		}
		return errors.Join(err, nodesErr)
	})
}
