package snippets_test

import (
	"strings"

	"github.com/hwrules/hwrules/test/internal/lab"
)

const overlaysImage = "registry.example.com/mine/hwrules:1"

// applyOverlay lays out the reader's folder as the page says. Like Argo CD by default, kubectl prunes nothing.
func (r *reader) applyOverlay(s snippet) {
	r.link("hwrules", lab.Root())
	r.link("nfd", lab.NFDDeployment())
	r.save("kustomization.yaml", r.take(s))
	r.sh("kubectl apply -k $HOME")
}

func followOverlay(r *reader) {
	rules := read(r.t, "rules/conbee.yaml")
	r.save("conbee.yaml", rules)
	r.applyOverlay(overlay)
	r.runs(garage, "conbee", overlaysImage)

	r.save("conbee.yaml", edited(rules))
	r.sh("kubectl apply -k $HOME")
	r.runs(garage, "conbee", editedImage)
}

func followSidecar(r *reader) {
	r.applyOverlay(sidecar)
	r.hasOnlyTheSidecar()
	r.writeAndEditAConfigMap(lab.NFDNamespace, overlaysImage)
}

// writeAndEditAConfigMap is for an install that brings no rule, and has no place for one.
func (r *reader) writeAndEditAConfigMap(namespace, image string) {
	rule := r.take(readmeRule)
	lab.Check(r.t, r.PutRules(r.t.Context(), namespace, "mine", rule))
	r.runs(garage, "coral-usb", image)
	lab.Check(r.t, r.PutRules(r.t.Context(), namespace, "mine", edited(rule)))
	r.runs(garage, "coral-usb", editedImage)
}

func (r *reader) hasOnlyTheSidecar() {
	r.t.Helper()
	sets := r.sh(`kubectl get daemonsets --all-namespaces -o "jsonpath={range .items[*]}{.metadata.name}: {.spec.template.spec['initContainers','containers'][*].name};{end}"`)
	if strings.Count(sets, ";") != 1 || !strings.Contains(sets, "worker: ") || !strings.Contains(sets, "hwrules-source") {
		r.t.Errorf("the DaemonSets and their containers are %q; want only nfd-worker, with the source", sets)
	}
}
