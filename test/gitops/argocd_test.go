package gitops_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/hwrules/hwrules/test/internal/lab"
)

// argoSays checks the health that Argo CD's library gives a ConfigMap, with the manual's script.
func (r *rig) argoSays(configMap, status string, says ...string) func() error {
	var settings map[string]string
	r.check(yaml.Unmarshal([]byte(r.snippet("resource.customizations")), &settings))
	return func() error {
		object, err := r.Kubectl("get", "-n", namespace, configMap, "-o", "json")
		if err != nil {
			return err
		}
		cmd := exec.Command(lab.Root(".tools/argocd/bin/argocd-health"), settings["resource.customizations.health.ConfigMap"])
		cmd.Stdin = strings.NewReader(object)
		health, err := lab.Output(cmd)
		return errors.Join(err, contains(health, append(says, `"status":"`+status+`"`)...))
	}
}

// sync applies a generated ConfigMap as Argo CD does by default: on the client, and without pruning. It returns its name.
func (r *rig) sync(hashSuffix bool, rule string) string {
	r.t.Helper()
	dir := r.t.TempDir()
	r.check(errors.Join(
		os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(generator(hashSuffix, "app")), 0o644),
		os.WriteFile(filepath.Join(dir, "app.yaml"), []byte(rule), 0o644),
	))
	name, err := r.Kubectl("apply", "-k", dir, "-o", "name")
	r.check(err)
	return strings.TrimSpace(name)
}

func TestArgoCDsLibraryJudgesByTheManualsScript(t *testing.T) {
	r := newRig(t, "argocd")
	account, err := r.InstallRBAC(t.Context(), namespace)
	r.check(err)
	controller, err := r.StartController(account.Kubeconfig, namespace)
	r.check(err)
	r.eventually(r.argoSays("configmap/kube-root-ca.crt", "Healthy"))

	for hashSuffix, app := range map[bool]string{false: "plain", true: "suffixed"} {
		// Until the controller has read a version, the verdict on the former one must not pass for its own.
		syncUnseen := func(image, fields string) string {
			controller.Stop()
			name := r.sync(hashSuffix, workloadRule(app, image, fields))
			r.check(errors.Join(r.argoSays(name, "Progressing", "has not read this version")(), controller.Start()))
			return name
		}
		r.step(app, func() {
			r.eventually(r.argoSays(syncUnseen("v1", ""), "Healthy"), r.runs(app, "v1"))
			r.eventually(r.argoSays(syncUnseen("v2", ""), "Healthy"), r.runs(app, "v2"))
			r.eventually(r.argoSays(syncUnseen("v3", ", expos: {}"), "Degraded", "app.yaml:4:", "unknown field"), r.runs(app, "v2"))
			broken := syncUnseen("v4", ", requires: absent")
			r.eventually(r.argoSays(broken, "Degraded", "no Rule or group is named"), r.runs(app, "v2"))
			// With a suffix, the broken version is still there, and must not keep the Application degraded.
			r.eventually(r.argoSays(syncUnseen("v2", ""), "Healthy"), r.argoSays(broken, "Healthy"), r.runs(app, "v2"))
		})
	}
}
