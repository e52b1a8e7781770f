// Package deploy_test checks the manifests, the shipped Rules and the examples.
package deploy_test

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/hwrules/hwrules/test/internal/lab"
)

const image = "registry.example.com/mine/hwrules:1"

func TestMain(m *testing.M) { lab.Main(m) }

func tool(t *testing.T, name string, args ...string) (string, error) {
	t.Helper()
	lab.Check(t, lab.Installed("kubernetes", "nfd"))
	return lab.Output(exec.Command(lab.Tool(name), args...))
}

func renderChart(t *testing.T, path string, args ...string) (string, error) {
	t.Helper()
	return tool(t, "helm", append([]string{"template", "hwrules", path, "-n", "hwrules", "--set", "image=" + image}, args...)...)
}

func tryChart(t *testing.T, args ...string) (string, error) {
	t.Helper()
	return renderChart(t, lab.Root("deploy/chart"), args...)
}

func chart(t *testing.T, args ...string) string {
	t.Helper()
	out, err := tryChart(t, args...)
	lab.Check(t, err)
	return out
}

// nfdChart renders NFD's chart with the sidecar's values.
func nfdChart(t *testing.T) string {
	t.Helper()
	out, err := tool(t, "helm", "template", "nfd", lab.NFDDeployment("helm/node-feature-discovery"), "-n", lab.NFDNamespace,
		"-f", lab.Root("deploy/nfd-values.yaml"), "--set", "worker.initContainers[0].image="+image)
	lab.Check(t, err)
	return out
}

// kustomize builds a user's overlay, beside which hwrules/ is this repository and nfd/ is NFD's deployment directory.
func kustomize(t *testing.T, kustomization string) string {
	t.Helper()
	lab.Check(t, lab.Installed("nfd"))
	dir := t.TempDir()
	kustomization += "\nimages: [{name: registry.example.com/hwrules, newName: registry.example.com/mine/hwrules, newTag: '1'}]\n"
	lab.Check(t, errors.Join(
		os.Symlink(lab.Root(), filepath.Join(dir, "hwrules")),
		os.Symlink(lab.NFDDeployment(), filepath.Join(dir, "nfd")),
		os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o644),
		os.WriteFile(filepath.Join(dir, "conbee.yaml"), []byte(read(t, "rules/conbee.yaml")), 0o644),
	))
	out, err := tool(t, "kubectl", "kustomize", dir)
	lab.Check(t, err)
	return out
}

// The two overlays that docs/install.md gives.
const (
	defaultOverlay = `
namespace: hwrules
resources: [hwrules/deploy/kustomize/default]
configMapGenerator:
  - name: my-rules
    files: [conbee.yaml]
    options: {labels: {hwrules.io/rules: "true"}}`
	sidecarOverlay = `
namespace: node-feature-discovery
resources: [nfd/overlays/default, hwrules/deploy/kustomize/controller]
components: [hwrules/deploy/kustomize/nfd-sidecar]`
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(lab.Root(path))
	lab.Check(t, err)
	return string(text)
}

// objectsOf decodes the manifests of one kind, by name.
func objectsOf[T any](t *testing.T, manifests, kind string) map[string]T {
	t.Helper()
	found := map[string]T{}
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifests)))
	for {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return found
		}
		lab.Check(t, err)
		var head metav1.PartialObjectMetadata
		lab.Check(t, yaml.Unmarshal(text, &head))
		if head.Kind == kind {
			var object T
			lab.Check(t, yaml.UnmarshalStrict(text, &object))
			found[head.Name] = object
		}
	}
}

func object[T any](t *testing.T, manifests, kind, name string) T {
	t.Helper()
	object, ok := objectsOf[T](t, manifests, kind)[name]
	if !ok {
		t.Fatalf("no %s is named %s", kind, name)
	}
	return object
}

func containers(pod corev1.PodSpec) []corev1.Container {
	return slices.Concat(pod.InitContainers, pod.Containers)
}
