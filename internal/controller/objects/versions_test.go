package objects

import (
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/pkg/label"
)

type trait func(*corev1.ConfigMap)

// version was created in that second, and last written at that resourceVersion.
func version(name string, created int64, written int, traits ...trait) *corev1.ConfigMap {
	configMap := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, CreationTimestamp: metav1.NewTime(time.Unix(created, 0)), ResourceVersion: strconv.Itoa(written),
			Labels: map[string]string{label.Rules: "true"}, Annotations: map[string]string{},
		},
		Data: map[string]string{"k": name},
	}
	for _, add := range traits {
		add(configMap)
	}
	return configMap
}

func annotated(key, value string) trait {
	return func(c *corev1.ConfigMap) { c.Annotations[key] = value }
}

func TestOnlyTheVersionAppliedLastIsRead(t *testing.T) {
	const a, b, c = "r-t5bk2tt7f9", "r-g82hm6d4bb", "r-2222bbbbcc"
	judged, returned, worn := annotated(inForceAnnotation, "true"), annotated(supersededByAnnotation, b), annotated(supersededAnnotation, "3")
	unlabelled := func(c *corev1.ConfigMap) { delete(c.Labels, label.Rules) }
	flux := func(name string) trait {
		return func(c *corev1.ConfigMap) { c.Labels["kustomize.toolkit.fluxcd.io/name"] = name }
	}
	argo := func(name, configMap string) trait {
		return annotated("argocd.argoproj.io/tracking-id", name+":/ConfigMap:hwrules/"+configMap)
	}
	type (
		all   = []*corev1.ConfigMap
		names = []string
	)
	for name, tc := range map[string]struct {
		given                     all
		read, superseded, doubted names
	}{
		"an edit":                      {all{version(a, 1, 1, judged), version(b, 2, 2)}, names{b}, names{a}, nil},
		"an edit before the last mark": {all{version(a, 1, 3, judged), version(b, 1, 2)}, names{b}, names{a}, nil},
		"two edits in one second":      {all{version(a, 1, 9), version(b, 1, 10)}, names{b}, names{a}, nil},
		"an earlier release's marks":   {all{version(a, 1, 9, judged), version(b, 3, 7, judged), version(c, 2, 8, judged)}, names{b}, names{a, c}, nil},
		"a revert":                     {all{version(a, 1, 5, returned), version(b, 2, 4, judged)}, names{a}, names{b}, nil},
		"an edit and a revert, unseen": {all{version(a, 1, 6, returned), version(b, 2, 4, judged), version(c, 3, 5)}, names{a}, names{b, c}, nil},
		"a revert and an edit, unseen": {all{version(a, 1, 5, returned), version(b, 2, 4, judged), version(c, 3, 6)}, names{c}, names{a, b}, nil},
		"a settled edit":               {all{version(a, 1, 3, returned, unlabelled), version(b, 2, 4, judged)}, names{b}, nil, nil},
		"the last is deleted":          {all{version(a, 1, 3, returned, unlabelled)}, nil, nil, names{a}},
		"the last loses its label":     {all{version(a, 1, 3, returned, unlabelled), version(b, 2, 4, unlabelled)}, nil, nil, nil},
		"too many turns":               {all{version(a, 1, 5, returned, worn), version(b, 2, 4, judged, annotated(supersededAnnotation, "2"))}, names{b}, nil, names{a}},
		"yet another edit is reverted": {all{version(a, 1, 5, returned, worn), version(b, 2, 4, judged)}, names{a}, names{b}, nil},
		"Flux takes over":              {all{version(a, 1, 3, returned, unlabelled), version(c, 2, 4, judged, flux("x"))}, names{c}, nil, nil},
		"the rival is deleted":         {all{version(a, 1, 5, returned, worn)}, names{a}, nil, nil},
		"two Kustomizations":           {all{version(a, 1, 1, flux("x")), version(b, 2, 2, flux("y")), version(c, 3, 3, flux("x"))}, names{b, c}, names{a}, nil},
		"two Applications":             {all{version(a, 1, 1, argo("x", a)), version(b, 2, 2, argo("y", b)), version(c, 3, 3, argo("x", c))}, names{b, c}, names{a}, nil},
		"other generators":             {all{version(a, 1, 1), version("s"+b, 2, 2), version("r", 3, 3)}, names{a, "s" + b, "r"}, nil, nil},
		"no hashes": {
			all{version("r-production", 1, 1), version("r-playground", 2, 2), version("r-1767225600", 3, 3), version(a+"b", 4, 4), version(b+"b", 5, 5)},
			names{"r-production", "r-playground", "r-1767225600", a + "b", b + "b"}, nil, nil,
		},
	} {
		collection := Collect(tc.given)
		var read, superseded, doubted names
		for _, file := range collection.Files {
			if configMap, _ := ConfigMapOf(file.Name); file.Err == nil {
				read = append(read, configMap)
			} else {
				doubted = append(doubted, configMap)
			}
		}
		for configMap := range collection.Superseded {
			superseded = append(superseded, configMap)
		}
		anyOrder := cmpopts.SortSlices(func(a, b string) bool { return a < b })
		if diff := cmp.Diff([]names{tc.read, tc.superseded, tc.doubted}, []names{read, superseded, doubted}, anyOrder); diff != "" {
			t.Errorf("%s: what is read, superseded and in doubt (-want +got):\n%s", name, diff)
		}
	}
}
