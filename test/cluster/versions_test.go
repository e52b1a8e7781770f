package cluster_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// overlay is a folder with install.md's kustomization.
type overlay struct {
	*rig
	dir string
}

// newOverlay needs a control plane of its own, since the manifests have cluster-wide names.
func newOverlay(r *rig) overlay {
	o := overlay{r, r.t.TempDir()}
	kustomization, err := lab.Snippet("install.md", "configMapGenerator")
	o.check(errors.Join(err, os.Symlink(lab.Root(), filepath.Join(o.dir, "hwrules"))))
	o.write("kustomization.yaml", strings.Replace(kustomization, "namespace: hwrules\n", "namespace: "+o.namespace+"\n", 1))
	return o
}

func (o overlay) write(file, text string) {
	o.check(os.WriteFile(filepath.Join(o.dir, file), []byte(text), 0o644))
}

// apply returns the name of the generated ConfigMap.
func (o overlay) apply(documents ...string) string {
	o.t.Helper()
	o.write("conbee.yaml", strings.Join(documents, ""))
	names, err := o.Kubectl("apply", "--validate=false", "-k", o.dir, "-o", "name")
	o.check(err)
	_, rest, _ := strings.Cut(names, "configmap/")
	return strings.Fields(rest)[0]
}

func (r *rig) configMap(name string) *corev1.ConfigMap {
	r.t.Helper()
	configMap, err := r.Client.CoreV1().ConfigMaps(r.namespace).Get(r.t.Context(), name, metav1.GetOptions{})
	r.check(err)
	return configMap
}

func (r *rig) marked(configMap, inForce string, says ...string) func() error {
	return func() error {
		mark := r.configMap(configMap).Annotations
		return errors.Join(same("whether "+configMap+" is in force", mark["hwrules.io/in-force"], inForce), contains("its message", mark["hwrules.io/message"], says...))
	}
}

func TestOfKustomizesVersionsTheOneAppliedLastIsInForce(t *testing.T) {
	t.Parallel()
	o := newOverlay(install(t, lab.New(t, lean)))
	app := func(image string) string { return workloadRule("app", image, everywhere) }
	runs := func(image string) func() error { return o.runsImage("app", "a", image) }
	deleteConfigMaps := func(names ...string) {
		_, err := o.Kubectl(append([]string{"delete", "configmap", "-n", o.namespace}, names...)...)
		o.check(err)
	}
	o.addNode("a", labels{label.Scanned: "true"})
	first := o.apply(app("v1"))
	// With so short a grace, anything that was taken for a deletion would show at once.
	o.controller = o.startController("--delete-grace", "1ms")
	o.eventually(runs("v1"))

	var second, third string
	o.step("an edit", func() {
		second = o.apply(app("v2"), workloadRule("extra", "v1", everywhere))
		o.cli(0, "status", "--wait")
		o.eventually(runs("v2"), o.runs("extra", "a"), o.marked(second, "true"), o.marked(first, ""))
		o.check(same("the successor", o.configMap(first).Annotations["hwrules.io/superseded-by"], second))
		o.check(shows(o.cli(0, "explain", "a", "--cluster"), "configmap/"+second+"/conbee.yaml"))
	})
	o.step("a broken edit changes nothing, and a revert heals it", func() {
		kept := o.keepsPods()
		broken := o.apply(workloadRule("renamed", "v3", everywhere+", requires: absent"))
		o.eventually(o.marked(broken, "false", `"absent"`))
		o.check(shows(o.cli(1, "status"), broken+"/conbee.yaml"))
		o.restartController()
		o.stays(kept)
		o.apply(app("v2"), workloadRule("extra", "v1", everywhere))
		o.cli(0, "status", "--wait")
		o.eventually(o.marked(second, "true"), kept)
	})
	o.step("a revert while the controller is down", func() {
		o.controller.Stop()
		third = o.apply(app("v3"))
		o.apply(app("v1"))
		o.check(o.controller.Start())
		o.eventually(runs("v1"), o.runs("extra"), o.marked(first, "true"))
	})
	o.step("deleting the last brings no earlier one back", func() {
		kept := o.keepsPods()
		deleteConfigMaps(first)
		o.check(shows(o.cli(1, "status", "--wait"), "apply the version that you want", second))
		o.stays(kept, runs("v1"))
		o.apply(app("v3"))
		o.eventually(runs("v3"))
	})
	o.step("two versions do not take turns for ever", func() {
		o.apply(app("v2"), workloadRule("extra", "v1", everywhere))
		o.eventually(runs("v2"), o.marked(second, "true"))
		o.apply(app("v3"))
		o.eventually(runs("v3"), o.marked(third, "true"))
		o.apply(app("v2"), workloadRule("extra", "v1", everywhere))
		o.eventually(o.marked(second, "false", "in turn with "+third))
		o.stays(runs("v3"))
		deleteConfigMaps(third)
		o.eventually(runs("v2"), o.marked(second, "true"))
	})
	o.step("deleting every version deletes the rules", func() {
		all, err := o.Kubectl("get", "configmaps", "-n", o.namespace, "-o", "jsonpath={.items[*].metadata.name}")
		o.check(err)
		for _, name := range strings.Fields(all) {
			if strings.HasPrefix(name, "my-rules-") {
				deleteConfigMaps(name)
			}
		}
		o.eventually(o.runs("app"))
		o.cli(0, "status", "--wait")
	})
}

func TestAConfigMapThatComesJustBeforeWhatItNamesNeverReadsFalse(t *testing.T) {
	r := newRig(t)
	r.settle()
	changes, err := r.Client.CoreV1().ConfigMaps(r.namespace).Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=app", ResourceVersion: "0"})
	r.check(err)
	defer changes.Stop()
	r.put("app", workloadRule("app", "v1", everywhere+", requires: base"))
	r.eventually(measures(r.controller, "hwrules_document_errors", 1))
	r.put("base", workloadRule("base", "v1", everywhere))
	for change := range changes.ResultChan() {
		if app, ok := change.Object.(*corev1.ConfigMap); ok && app.Annotations["hwrules.io/in-force"] != "" {
			r.check(same("the first verdict", app.Annotations["hwrules.io/in-force"], "true"))
			return
		}
	}
	t.Fatal("the watch has ended without a verdict")
}
