package cluster_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	ruleLabel    = `hwrules.io/rules: "true"`
	mistypedRule = "apiVersion: hwrules.io/v1alpha1\nkind: Rule\nmetadata: {name: zigbee}\nspec:\n  when: hasDevice('zigbee')\n  expos: {device: zigbee}\n"
)

// configMapOf takes each file's key and then its text.
func configMapOf(name, labels string, files ...string) string {
	manifest := fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, labels: {%s}}\ndata:\n", name, labels)
	for i := 0; i < len(files); i += 2 {
		manifest += fmt.Sprintf("  %s: %q\n", files[i], files[i+1])
	}
	return manifest
}

// kubectlApply returns all that a user would see.
func (r *rig) kubectlApply(manifest string, args ...string) (string, error) {
	cmd := exec.Command(lab.Tool("kubectl"), append([]string{"apply", "--kubeconfig", r.Kubeconfig, "--cache-dir", r.Path("kubectl-cache"), "-n", r.namespace, "-f", "-"}, args...)...)
	cmd.Stdin = strings.NewReader(manifest)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (r *rig) accepts(manifest string, says ...string) error {
	output, err := r.kubectlApply(manifest)
	return errors.Join(err, contains("kubectl's output", output, says...))
}

func (r *rig) refuses(manifest string, says ...string) func() error {
	return func() error {
		output, _ := r.kubectlApply(manifest, "--dry-run=server")
		return contains("kubectl's output", output, append(says, "denied the request")...)
	}
}

func TestTheWebhookRefusesABrokenRuleAndFailsOpen(t *testing.T) {
	t.Parallel()
	r, port := install(t, lab.New(t, lean)), lab.FreePort()
	r.check(r.InstallWebhook(t.Context(), r.namespace, port))
	r.installControllerPolicy()
	broken := configMapOf("broken", ruleLabel, "zigbee.yaml", mistypedRule)
	r.check(r.accepts(configMapOf("early", ruleLabel, "zigbee.yaml", mistypedRule)))

	r.controller = r.startController("--webhook-listen", lab.Loopback(port))
	refusal := r.refuses(broken, `zigbee.yaml:6:3: unknown field "expos" in spec; did you mean "expose"?`)
	r.eventually(refusal)
	_, err := r.kubectlApply(broken)
	r.check(same("whether a real apply fails", err != nil, true))

	r.step("a file is judged alone", func() {
		r.check(r.accepts(configMapOf("first", ruleLabel, "a", workloadRule("a", "v1", everywhere+", requires: b, mode: {later: x}"))))
		twice := workloadRule("c", "v1", everywhere) + workloadRule("c", "v2", everywhere)
		r.check(r.refuses(configMapOf("twice", ruleLabel, "c", twice), `c:7:1: Rule "c" differs from the one at c:2:1`)())
	})
	r.step("warnings are shown", func() {
		r.check(r.accepts(configMapOf("blank", ruleLabel, "p.yaml", document("Pool", "p", "nodeSelector: {}, maxUnavailable: ")), "Warning: p.yaml:5:26: maxUnavailable is empty"))
		output, err := r.kubectlApply(broken, "-n", r.apps)
		r.check(errors.Join(err, contains("kubectl's output", output, "Warning: hwrules will not read this ConfigMap")))
	})
	r.step("only our ConfigMaps, and their changed files, are judged", func() {
		r.check(r.accepts(configMapOf("other", "", "zigbee.yaml", mistypedRule)))
		r.check(r.refuses(configMapOf("other", ruleLabel, "zigbee.yaml", mistypedRule))())
		r.check(r.accepts(configMapOf("early", ruleLabel, "zigbee.yaml", mistypedRule, "pool.yaml", pool("q", "1"))))
		r.check(r.accepts(configMapOf("early", "", "zigbee.yaml", mistypedRule+"# edited")))
	})
	r.step("a standby answers with its own certificate, and neither undoes the other's", func() {
		standbyPort := lab.FreePort()
		standby := r.startController("--webhook-listen", lab.Loopback(standbyPort))
		usePort := func(port int) {
			_, err := r.Kubectl("patch", "validatingwebhookconfiguration/hwrules-rules", "--type=json", "-p",
				fmt.Sprintf(`[{"op": "replace", "path": "/webhooks/0/clientConfig/service/port", "value": %d}]`, port))
			r.check(err)
		}
		r.eventually(func() error {
			bundle, err := r.Kubectl("get", "validatingwebhookconfiguration/hwrules-rules", "-o", `go-template={{(index .webhooks 0).clientConfig.caBundle | base64decode}}`)
			return errors.Join(err, same("trusted certificates", strings.Count(bundle, "BEGIN CERTIFICATE"), 2))
		})
		r.stays(refusal)
		r.controller.Stop()
		usePort(standbyPort)
		r.eventually(refusal)

		standby.Stop()
		r.check(r.accepts(broken))
	})
}

func (r *rig) installControllerPolicy() {
	manifest, err := r.Helm("template", "hwrules", lab.Root("deploy/chart"), "--set", "image=hwrules:lab", "--show-only", "templates/controller-policy.yaml")
	r.check(errors.Join(err, r.Apply(manifest, "--server-side", "--validate=false")))
}

func TestMarksDoNotGoThroughTheWebhook(t *testing.T) {
	t.Parallel()
	r, port := install(t, lab.New(t, lean)), lab.FreePort()
	listener, err := net.Listen("tcp", lab.Loopback(port))
	r.check(errors.Join(err, r.InstallWebhook(t.Context(), r.namespace, port)))
	defer func() { _ = listener.Close() }()
	var calls atomic.Int32
	go func() {
		for call, err := listener.Accept(); err == nil; call, err = listener.Accept() {
			calls.Add(1)
			_ = call.Close()
		}
	}()
	const first, second = "rules-5bk2tt7f9c", "rules-g82hm6d4bb"
	r.eventually(func() error {
		r.put(first, pool("p", "1"), fmt.Sprintln("#", rand.Int()))
		return same("whether an edit calls the webhook", calls.Load() > 0, true)
	})
	r.put(second, pool("p", "2"))

	before := calls.Load()
	r.controller = r.startController()
	r.eventually(r.marked(second, "true"))
	r.check(same("calls for the marks", calls.Load()-before, 0))
}

func TestTheControllersTokenCannotRedirectTheWebhooks(t *testing.T) {
	t.Parallel()
	r := install(t, lab.New(t, lean))
	r.check(r.InstallWebhook(t.Context(), r.namespace, lab.FreePort()))
	// Each is a dry run with the controller's own rights.
	try := func(verb, manifest string) error {
		cmd := exec.Command(lab.Tool("kubectl"), append(strings.Fields(verb), "--kubeconfig", r.account.Kubeconfig, "--cache-dir", r.Path("kubectl-cache"), "--dry-run=server", "--validate=false", "-f", "-")...)
		cmd.Stdin = strings.NewReader(manifest)
		_, err := lab.Output(cmd)
		return err
	}
	forRules, err := r.Kubectl("get", "validatingwebhookconfiguration/hwrules-rules", "-o", "yaml")
	r.check(err)
	forPods := `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: zz-hwrules-pods}, webhooks: [{
		name: pods.hwrules.io, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: hwrules-webhook, namespace: ` + r.namespace + `}},
		rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}`
	role := `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: hwrules-cleanup, labels: {a: "true"}}}`
	binding := `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: hwrules-cleanup},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hwrules-webhook}, subjects: [{kind: ServiceAccount, name: hwrules-cleanup, namespace: ` + r.namespace + `}]}`
	const update, apply = "replace", "apply --server-side"
	edits := []struct{ verb, manifest, from, to string }{
		{update, forRules, "- configmaps", "- secrets"},
		{update, forRules, "name: hwrules-webhook", "name: another"},
		{update, forRules, "failurePolicy: Ignore", "failurePolicy: Fail"},
		{update, forRules, `hwrules.io/rules: "true"`, ""},
		{update, forRules, "matchConditions:", "leftOut:"},
		{update, forRules, "webhooks:\n", "webhooks:\n- {name: second.hwrules.io, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://127.0.0.1:1'}}\n"},
		{update, forPods, "[pods]", "[pods, secrets]"},
		{update, forPods, "[CREATE]", "['*']"},
		{update, forPods, "namespace: " + r.namespace, "namespace: " + r.apps},
		{update, forPods, "service: {name: hwrules-webhook, namespace: " + r.namespace + "}", "url: 'https://127.0.0.1:1'"},
		{apply, role, "{a:", "{rbac.authorization.k8s.io/aggregate-to-view:"},
		{apply, binding, "name: hwrules-cleanup, namespace", "name: default, namespace"},
	}
	for _, edit := range edits {
		// RBAC alone allows it, so the refusal below is the policy's.
		r.check(errors.Join(contains("the manifest", edit.manifest, edit.from), try(edit.verb, strings.Replace(edit.manifest, edit.from, edit.to, 1))))
	}
	r.installControllerPolicy()
	for _, edit := range edits {
		r.eventually(func() error {
			return contains("the answer to "+edit.to, fmt.Sprint(try(edit.verb, strings.Replace(edit.manifest, edit.from, edit.to, 1))), "hwrules' controller may")
		})
	}
	r.check(errors.Join(
		try(update, strings.Replace(forRules, "  clientConfig:\n", "  clientConfig:\n    caBundle: YQ==\n", 1)),
		try(update, forPods), try(apply, role), try(apply, binding),
	))
}
