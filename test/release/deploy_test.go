package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/test/internal/install"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// target is a cluster whose one node is simulated. The manual's test runs `make deploy` against a real one.
type target struct {
	*lab.Cluster
	t     *testing.T
	image string
}

func newTarget(t *testing.T) target {
	c := lab.New(t, lab.Options{})
	lab.Check(t, kubelets.Start(t.Context(), c.System.Client).AddNode(t.Context(), "a", nil))
	return target{c, t, "localhost:" + install.Registry(t) + "/hwrules:1"}
}

func (x target) deploy(variables ...string) (string, error) {
	cmd := exec.Command("make", append([]string{"-s", "-C", lab.Root(), "deploy", "IMAGE=" + x.image}, variables...)...)
	cmd.Env = append(append(os.Environ(), install.QuickBuild(x.t)...), "KUBECONFIG="+x.Kubeconfig, "KUBECACHEDIR="+x.Path("kubectl-cache"))
	return lab.Output(cmd)
}

func (x target) deploys(want string, variables ...string) {
	x.t.Helper()
	output, err := x.deploy(variables...)
	lab.Check(x.t, err)
	expect(x.t, "the result", output, want+"\n")
}

func (x target) refuses(want string, variables ...string) {
	x.t.Helper()
	if _, err := x.deploy(variables...); err == nil || !strings.Contains(err.Error(), want) {
		x.t.Errorf("%v gave %v, want %q", variables, err, want)
	}
}

func (x target) kubectl(args ...string) string {
	x.t.Helper()
	output, err := x.Kubectl(args...)
	lab.Check(x.t, err)
	return output
}

func (x target) daemonSets() string {
	return x.kubectl("get", "daemonsets", "--all-namespaces", "-o", "jsonpath={.items[*].metadata.name}")
}

func valuesFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "my values.yaml")
	lab.Check(t, os.WriteFile(path, []byte(text), 0o644))
	return "VALUES=" + path
}

func TestASecondDeployKeepsWhatTheFirstInstalled(t *testing.T) {
	x := newTarget(t)
	x.refuses("IMAGE names no registry", "IMAGE=hwrules:1")
	x.refuses(`no shipped rule file is named "zigbe"`, "RULES=zigbe")
	expect(t, "the namespace after a refusal", x.kubectl("get", "namespace", "hwrules", "--ignore-not-found"), "")

	const result = "hwrules runs in namespace hwrules, with an NFD of its own."
	x.deploys(result, "RULES=coral-usb,zigbee", valuesFile(t, "controller: {logLevel: debug}"))
	settings := func() string {
		return x.kubectl("get", "deployment/hwrules-controller", "-n", "hwrules", "-o", "jsonpath={.spec.template.spec.containers[0].args}")
	}
	first := settings()

	x.deploys(result, "VERSION=another")
	expect(t, "DaemonSets", x.daemonSets(), "hwrules-nfd-worker hwrules-source")
	expect(t, "the log level is kept", strings.Contains(settings(), "--log-level=debug"), true)
	expect(t, "a new build under the same tag is rolled out", settings() != first, true)
	expect(t, "shipped Rules", x.kubectl("get", "configmap/hwrules-shipped-rules", "-n", "hwrules", "-o", "go-template={{range $key, $_ := .data}}{{$key}} {{end}}"),
		"coral-usb.yaml zigbee.yaml ")
}

func TestDeployUsesTheClustersNFDUntilThatHasGone(t *testing.T) {
	x := newTarget(t)
	theirs := lab.NFDDeployment("overlays/default")
	x.kubectl("apply", "-k", theirs)
	x.refuses("the cluster already has NFD", "NAMESPACE=devices", valuesFile(t, "nfd: {enabled: true}"))

	lab.Check(t, x.CreateNamespace(t.Context(), "devices"))
	x.kubectl("label", "namespace", "devices", "pod-security.kubernetes.io/enforce=baseline")
	x.deploys("hwrules runs in namespace devices, with the cluster's NFD.", "NAMESPACE=devices")
	expect(t, "DaemonSets", x.daemonSets(), "hwrules-source nfd-worker")
	expect(t, "Pod Security", x.kubectl("get", "namespace", "devices", "-o", `jsonpath={.metadata.labels.pod-security\.kubernetes\.io/enforce}`), "privileged")

	// Its CRDs go too, and an upgrade by Helm alone would not bring them back.
	x.kubectl("delete", "-k", theirs)
	x.deploys("hwrules runs in namespace devices, with an NFD of its own.", "NAMESPACE=devices")
	expect(t, "DaemonSets", x.daemonSets(), "hwrules-nfd-worker hwrules-source")
	x.kubectl("get", "nodefeatures")
}

func TestDeployKeepsAChoiceOfNoNFD(t *testing.T) {
	x := newTarget(t)
	const result = "hwrules runs in namespace hwrules, with no NFD to label the nodes."
	x.deploys(result, valuesFile(t, "nfd: {enabled: false}"))
	x.deploys(result)
	expect(t, "DaemonSets", x.daemonSets(), "hwrules-source")
}
