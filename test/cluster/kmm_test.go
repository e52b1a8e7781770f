package cluster_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/hwrules/hwrules/test/internal/lab"
)

const kmmAPI = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: modules.kmm.sigs.x-k8s.io}
spec:
  group: kmm.sigs.x-k8s.io
  scope: Namespaced
  names: {kind: Module, plural: modules}
  versions:
    - {name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func TestAModuleThatKMMWouldUnloadIsNamedUntilItHasTheManualsTolerations(t *testing.T) {
	t.Parallel()
	r := install(t, lab.New(t, lean))
	r.controller = r.startController()
	r.check(r.Apply(kmmAPI))
	page, err := os.ReadFile(lab.Root("docs/comparison.md"))
	r.check(err)

	const bare = "apiVersion: kmm.sigs.x-k8s.io/v1beta1\nkind: Module\nmetadata: {name: gasket, namespace: default}\nspec:\n  selector: {}\n"
	advised := bare + regexp.MustCompile("  tolerations:[^`]+").FindString(string(page))
	for _, module := range []string{bare, advised} {
		r.eventually(func() error { return r.Apply(module) })
		if output := r.cli(0, "status"); strings.Contains(output, "default/gasket off a node") != (module == bare) {
			t.Errorf("for\n%s\ngot\n%s", module, output)
		}
	}
}
