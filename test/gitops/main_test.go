// Package gitops_test runs the controller beside Flux's own controllers, and under Argo CD's own health library.
// The folders flux and argocd are the modules that those are built from.
package gitops_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	// patience is how long anything may take on an overloaded machine.
	patience  = 5 * time.Minute
	namespace = "hwrules"
	node      = "a"
)

func TestMain(m *testing.M) { lab.Main(m) }

// rig is a cluster with one simulated node. Its methods end the test on an error.
type rig struct {
	*lab.Cluster
	t *testing.T
}

func newRig(t *testing.T, tool string) *rig {
	lab.Check(t, lab.Installed(tool))
	r := &rig{lab.New(t, lab.Options{APIServerArgs: []string{"--enable-priority-and-fairness=false"}}), t}
	r.check(kubelets.Start(t.Context(), r.System.Client).AddNode(t.Context(), node, map[string]string{label.Scanned: "true"}))
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	lab.Check(r.t, err)
}

// eventually waits until the checks pass together.
func (r *rig) eventually(checks ...func() error) {
	r.t.Helper()
	lab.Eventually(r.t, patience, func() error {
		for _, check := range checks {
			if err := check(); err != nil {
				return err
			}
		}
		return nil
	})
}

// step runs part of a story, and ends the story if it fails.
func (r *rig) step(name string, part func()) {
	lab.Step(&r.t, name, part)
}

func (r *rig) snippet(having string) string {
	r.t.Helper()
	text, err := lab.Snippet("gitops.md", having)
	r.check(err)
	return text
}

func contains(text string, parts ...string) (err error) {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			err = errors.Join(err, fmt.Errorf("%q lacks %q", text, part))
		}
	}
	return err
}

// workloadRule runs an image on every node. Further fields of its spec each begin with a comma.
func workloadRule(name, image, fields string) string {
	return fmt.Sprintf("apiVersion: hwrules.io/v1alpha1\nkind: Rule\nmetadata: {name: %s}\n"+
		"spec: {nodeSelector: {}, workload: {spec: {containers: [{name: main, image: %q}]}}%s}\n", name, image, fields)
}

// runs checks that a rule is ready on the node, with this image.
func (r *rig) runs(rule, image string) func() error {
	return func() error {
		pods, err := r.Client.CoreV1().Pods(namespace).List(r.t.Context(), metav1.ListOptions{LabelSelector: render.RuleLabel + "=" + rule})
		if err != nil {
			return err
		}
		if len(pods.Items) != 1 || pods.Items[0].Spec.Containers[0].Image != image {
			return fmt.Errorf("rule %s has %d pods, want one with the image %s", rule, len(pods.Items), image)
		}
		return r.NodeLabel(node, label.ReadyPrefix+rule, "true")()
	}
}
