package gitops_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

// The names of the Kustomizations in examples/gitops/flux.
const installKustomization, rulesKustomization = "hwrules", "hwrules-rules"

// bootstrap is what `flux bootstrap` leaves: Flux applies the folder flux, which holds this too.
const bootstrap = `
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 1s, url: %q, ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 10m, path: ./flux, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}
`

// installOverlay stands in for the example's HelmRelease. It leads the webhook's Service to a port of the loopback.
const installOverlay = `
resources: [../deploy/default]
patches:
  - target: {kind: Service, name: hwrules-webhook}
    patch: |
      - {op: add, path: /spec/type, value: ExternalName}
      - {op: add, path: /spec/externalName, value: localhost}
  - target: {kind: ValidatingWebhookConfiguration}
    patch: |
      - {op: add, path: /webhooks/0/clientConfig/service/port, value: %d}
`

// flux is a cluster in which Flux has installed hwrules from a repository that is laid out as examples/gitops is.
type flux struct {
	*repository
	kustomizeController *lab.Process
}

// newFlux returns once the first commit is healthy. That has these files too, which must include the folder rules.
func newFlux(t *testing.T, first files) *flux {
	f, port := &flux{repository: newRig(t, "flux").newRepository()}, lab.FreePort()
	kubelets.Controllers{Cluster: f.Cluster, Namespace: namespace, WebhookPort: port}.Run(t)
	f.check(os.CopyFS(filepath.Join(f.dir, "deploy"), os.DirFS(lab.Root("deploy/kustomize"))))
	all := files{
		"flux/flux-system.yaml":      fmt.Sprintf(bootstrap, f.url),
		"flux/hwrules.yaml":          f.exampleKustomizations(),
		"install/kustomization.yaml": fmt.Sprintf(installOverlay, port),
	}
	maps.Copy(all, first)
	f.commit(all)
	f.startControllers()
	f.check(f.Apply(all["flux/flux-system.yaml"], "--server-side"))
	f.eventually(f.isReady(installKustomization), f.isReady(rulesKustomization))
	return f
}

// exampleKustomizations end with the spec of rulesKustomization, and have the manual's health check.
func (f *flux) exampleKustomizations() string {
	text, err := os.ReadFile(lab.Root("examples/gitops/flux/hwrules.yaml"))
	f.check(err)
	f.check(contains(string(text), f.snippet("healthCheckExprs")))
	return string(text)
}

func (f *flux) startControllers() {
	crds := lab.Root(".tools/flux/crds")
	f.check(f.CreateNamespace(f.t.Context(), "flux-system"))
	for _, args := range [][]string{{"apply", "--server-side", "-f", crds}, {"wait", "--for=condition=Established", "--timeout", patience.String(), "-f", crds}} {
		f.eventually(func() error {
			_, err := f.Kubectl(args...)
			return err
		})
	}
	start := func(name string, args ...string) *lab.Process {
		health := lab.Loopback(lab.FreePort())
		p, err := f.Run(lab.Command{
			Name: name, Path: lab.Root(".tools/flux/bin", name),
			Args:  append(args, "--metrics-addr=0", "--health-addr="+health, "--requeue-dependency=1s"),
			Env:   []string{"KUBECONFIG=" + f.System.Kubeconfig, "RUNTIME_NAMESPACE=flux-system", "HOME=" + f.t.TempDir()},
			Ready: lab.HTTPReady("http://" + health + "/readyz"),
		})
		f.check(err)
		return p
	}
	storage := lab.Loopback(lab.FreePort())
	start("source-controller", "--storage-path="+f.t.TempDir(), "--storage-addr="+storage, "--storage-adv-addr="+storage, "--log-level=error")
	f.kustomizeController = start("kustomize-controller")
}

// reports checks what a Kustomization says of the last commit: the status of its condition Ready, its reason and its message.
func (f *flux) reports(kustomization string, says ...string) func() error {
	return func() error {
		const ready = `{.status.conditions[?(@.type=="Ready")]`
		text, err := f.Kubectl("get", "-n", "flux-system", "kustomization", kustomization, "-o",
			"jsonpath={.status.lastAttemptedRevision} Ready="+ready+".status} "+ready+".reason} "+ready+".message}")
		if err != nil {
			return err
		}
		return contains(text, append(says, f.head)...)
	}
}

func (f *flux) isReady(kustomization string) func() error {
	return func() error { return f.reports(kustomization, "Ready=True", "Applied revision: main@sha1:"+f.head)() }
}

// generator is a kustomization.yaml that makes a rule ConfigMap of each file.
func generator(hashSuffix bool, names ...string) string {
	text := fmt.Sprintf("namespace: %s\ngeneratorOptions: {disableNameSuffixHash: %t, labels: {hwrules.io/rules: 'true'}}\nconfigMapGenerator:\n", namespace, !hashSuffix)
	for _, name := range names {
		text += fmt.Sprintf("  - {name: %s, files: [%[1]s.yaml]}\n", name)
	}
	return text
}
