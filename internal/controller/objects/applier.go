package objects

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Applier names what keeps applying an object from Git, by the traces that Flux and Argo CD leave on it. It is "" if nothing does.
func Applier(object metav1.Object) string {
	labels := object.GetLabels()
	for _, flux := range []struct{ kind, prefix string }{{"HelmRelease", "helm.toolkit.fluxcd.io/"}, {"Kustomization", "kustomize.toolkit.fluxcd.io/"}} {
		if name := labels[flux.prefix+"name"]; name != "" {
			return "Flux's " + flux.kind + " " + labels[flux.prefix+"namespace"] + "/" + name
		}
	}
	application, _, _ := strings.Cut(object.GetAnnotations()["argocd.argoproj.io/tracking-id"], ":")
	// Before 3.0 it goes by a label. The first is from its Helm chart, and the second is its own default.
	for _, name := range []string{application, labels["argocd.argoproj.io/instance"], labels["app.kubernetes.io/instance"]} {
		if name != "" {
			return "Argo CD's Application " + name
		}
	}
	return ""
}
