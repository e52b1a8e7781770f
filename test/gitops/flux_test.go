package gitops_test

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

func (f *flux) failedHealthChecks() int {
	return strings.Count(f.kustomizeController.Log(), "health check failed")
}

// neverFalse fails if a ConfigMap's mark, or Flux's verdict, is bad at any time during the edits.
func (f *flux) neverFalse(edits func()) {
	f.t.Helper()
	changes, err := f.Client.CoreV1().ConfigMaps(namespace).Watch(f.t.Context(), metav1.ListOptions{LabelSelector: label.Rules, ResourceVersion: "0"})
	f.check(err)
	var stopped atomic.Bool
	faults := make(chan error, 1)
	go func() {
		var err error
		for change := range changes.ResultChan() {
			if c, ok := change.Object.(*corev1.ConfigMap); ok && c.Annotations["hwrules.io/in-force"] == "false" {
				err = errors.Join(err, fmt.Errorf("ConfigMap %s was marked false: %s", c.Name, c.Annotations["hwrules.io/message"]))
			}
		}
		if !stopped.Load() {
			err = errors.Join(err, errors.New("the watch has ended early"))
		}
		faults <- err
	}()
	before := f.failedHealthChecks()
	edits()
	stopped.Store(true)
	changes.Stop()
	if f.check(<-faults); f.failedHealthChecks() > before {
		f.t.Fatal("a health check of Flux has failed")
	}
}

func TestFluxAppliesJudgesAndRemoves(t *testing.T) {
	f := newFlux(t, files{"rules/kustomization.yaml": generator(false, "app"), "rules/app.yaml": workloadRule("app", "v1", "")})
	f.eventually(f.runs("app", "v1"))
	healthy := f.isReady(rulesKustomization)

	for _, hashSuffix := range []bool{false, true} {
		// The two rounds' rules differ, since a ConfigMap with a suffix is no version of one without.
		app, base := fmt.Sprint("app-", hashSuffix), fmt.Sprint("base-", hashSuffix)
		edit := func(image, fields string) files { return files{"rules/app.yaml": workloadRule(app, image, fields)} }

		f.step(fmt.Sprint("good edits never read false, with a suffix: ", hashSuffix), func() {
			f.neverFalse(func() {
				first := edit("v1", ", requires: "+base)
				first["rules/kustomization.yaml"], first["rules/base.yaml"] = generator(hashSuffix, "app", "base"), workloadRule(base, "v1", "")
				f.commit(first)
				f.eventually(healthy, f.runs(app, "v1"))
				for _, image := range []string{"v2", "v3", "v4"} {
					f.commit(edit(image, ""))
					f.eventually(healthy, f.runs(app, image))
				}
			})
		})
		f.step("the webhook refuses a commit, and a revert heals it", func() {
			f.commit(edit("v5", ", expos: {}"))
			f.eventually(f.reports(rulesKustomization, "Ready=False", `app.yaml:4:`, `unknown field "expos"`), f.runs(app, "v4"))
			f.revert()
			f.eventually(healthy, f.runs(app, "v4"))
		})
		f.step("the controller refuses a commit, and a revert heals it", func() {
			before := f.failedHealthChecks()
			f.commit(edit("v6", ", requires: absent"))
			f.eventually(f.reports(rulesKustomization, "Ready=False", "HealthCheckFailed", "ConfigMap/hwrules/app", "Failed"), f.runs(app, "v4"), func() error {
				if f.failedHealthChecks() == before {
					return errors.New("no failed health check is in the log")
				}
				return nil
			})
			f.revert()
			f.eventually(healthy, f.runs(app, "v4"))
		})
	}

	f.step("removing hwrules from Git leaves a clean cluster", func() {
		f.commit(files{"flux/hwrules.yaml": ""})
		f.eventually(f.isClean)
	})
}

func (r *rig) isClean() error {
	traces, err := r.Traces(r.t.Context())
	if len(traces) > 0 {
		return fmt.Errorf("the cluster still has %q", traces)
	}
	return err
}

func TestFluxDoesNotUndoAnUninstall(t *testing.T) {
	f := newFlux(t, files{"rules/kustomization.yaml": generator(true, "app"), "rules/app.yaml": workloadRule("app", "v1", "")})
	f.eventually(f.runs("app", "v1"))
	binary, err := lab.Binary("hwrules")
	f.check(err)
	output, err := exec.Command(binary, "uninstall", "--kubeconfig", f.Kubeconfig).CombinedOutput()
	f.check(errors.Join(err, contains(string(output), "Flux's Kustomization flux-system/hwrules may start the controller again")))

	f.commit(files{"README.md": "Any commit has Flux correct the number of replicas."})
	f.eventually(f.isReady(installKustomization), func() error {
		running, _ := kubelets.ControllerLogs(f.Cluster)
		return contains(strings.Join(running, ""), "`hwrules uninstall` has run")
	})
	lab.Consistently(t, 3*time.Second, f.NodeLabel(node, label.RulePrefix+"app", ""))

	// The namespace stays this time, as one that is shared does.
	f.commit(files{"install/kustomization.yaml": "resources: [namespace.yaml]", "install/namespace.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: hwrules}}"})
	f.eventually(f.isReady(installKustomization), f.isClean)
}
