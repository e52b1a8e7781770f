package objects

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/pkg/label"
)

// kustomize gives each version of a generated ConfigMap a name of its own, and many tools leave the earlier ones in place.
// Only the version that was applied last is read.
//
// The controller takes the rules' label off the others. Otherwise a revert would apply an object that is there already, and
// leave no trace. Now it puts the label back. For the same reason, no earlier version comes back unasked when the last is deleted.
const (
	// supersededByAnnotation names the successor. It stays until the ConfigMap is in force again.
	supersededByAnnotation = "hwrules.io/superseded-by"
	// supersededAnnotation counts how often that has happened.
	supersededAnnotation = "hwrules.io/superseded"
	// maxSuperseded ends the turns that two versions would take if a tool kept applying both. Each turn may drain nodes.
	maxSuperseded = 3
)

// hashSuffix has kustomize's alphabet, which leaves out vowels and the digits that resemble them.
var hashSuffix = regexp.MustCompile(`-[2456789bcdfghkmt]{10}$`)

// Collection is what a namespace's ConfigMaps hold.
type Collection struct {
	// Files are in order of name. Where it is in doubt which version is meant, one has an Err, so that what is in force stays.
	Files []yamldoc.File
	// Superseded gives the successor of each ConfigMap that has the label and is not read.
	Superseded map[string]string
}

// Collect decides which ConfigMaps are read.
func Collect(configMaps []*corev1.ConfigMap) Collection {
	// Two Flux Kustomizations or Argo CD Applications may well give their generators one name.
	type generator struct{ name, applier string }
	c, versions := Collection{Superseded: map[string]string{}}, map[generator][]*corev1.ConfigMap{}
	for _, configMap := range configMaps {
		if hashSuffix.MatchString(configMap.Name) {
			key := generator{hashSuffix.ReplaceAllString(configMap.Name, ""), Applier(configMap)}
			versions[key] = append(versions[key], configMap)
		} else if HoldsDocuments(configMap) {
			c.Files = append(c.Files, Files(configMap)...)
		}
	}
	// A tool that takes an install over labels only the present version as its own.
	present := map[string]bool{}
	for key, all := range versions {
		present[key.name] = present[key.name] || slices.ContainsFunc(all, func(v *corev1.ConfigMap) bool { return !IsSuperseded(v) })
	}
	for key, all := range versions {
		if present[key.name] {
			c.addLatest(all)
		} else {
			c.addDoubt(all)
		}
	}
	slices.SortFunc(c.Files, func(a, b yamldoc.File) int { return strings.Compare(a.Name, b.Name) })
	return c
}

func (c *Collection) addLatest(versions []*corev1.ConfigMap) {
	var candidates, worn []*corev1.ConfigMap
	for _, version := range versions {
		switch {
		case !HoldsDocuments(version):
		case hasReturned(version) && timesSuperseded(version) >= maxSuperseded:
			worn = append(worn, version)
		default:
			candidates = append(candidates, version)
		}
	}
	// A rival that has never lost takes no turns. It is a new edit, which is being reverted.
	if !slices.ContainsFunc(candidates, func(rival *corev1.ConfigMap) bool { return timesSuperseded(rival) > 0 }) {
		candidates, worn = append(candidates, worn...), nil
	}
	if len(candidates) == 0 {
		return
	}

	latest := lastApplied(candidates)
	c.Files = append(c.Files, Files(latest)...)
	for _, version := range candidates {
		if version != latest {
			c.Superseded[version.Name] = latest.Name
		}
	}
	for _, version := range worn {
		for _, file := range Files(version) {
			err := fmt.Errorf("this version keeps being applied in turn with %s, which is read instead; delete the one that you do not want", latest.Name)
			c.Files = append(c.Files, yamldoc.File{Name: file.Name, Err: err})
		}
	}
}

// addDoubt is for versions whose successor has been deleted. That may have been meant as a revert, or as the end of the rules.
func (c *Collection) addDoubt(superseded []*corev1.ConfigMap) {
	var names []string
	for _, version := range superseded {
		names = append(names, version.Name)
	}
	slices.Sort(names)
	err := fmt.Errorf("the version that superseded it is deleted, and what was in force stays; "+
		"apply the version that you want, or remove the rules with: kubectl delete configmap -n %s %s", superseded[0].Namespace, strings.Join(names, " "))
	c.Files = append(c.Files, yamldoc.File{Name: configMapPrefix + names[0], Err: err})
}

// lastApplied relies on the controller marking a version only once the earlier ones have lost their label.
func lastApplied(versions []*corev1.ConfigMap) *corev1.ConfigMap {
	if unjudged := slices.DeleteFunc(slices.Clone(versions), isJudged); len(unjudged) > 0 {
		versions = unjudged
	}
	anyReturned := slices.ContainsFunc(versions, hasReturned)
	return slices.MaxFunc(versions, func(a, b *corev1.ConfigMap) int {
		// A version that cannot be compared gives 0.
		lastWrite, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
		if anyReturned && lastWrite != 0 {
			return lastWrite
		}
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), lastWrite, cmp.Compare(a.Name, b.Name))
	})
}

// IsSuperseded reports whether the controller has taken the label off a ConfigMap.
func IsSuperseded(configMap *corev1.ConfigMap) bool {
	return !HoldsDocuments(configMap) && configMap.Annotations[supersededByAnnotation] != ""
}

func hasReturned(configMap *corev1.ConfigMap) bool {
	return HoldsDocuments(configMap) && configMap.Annotations[supersededByAnnotation] != ""
}

func timesSuperseded(configMap *corev1.ConfigMap) int {
	count, _ := strconv.Atoi(configMap.Annotations[supersededAnnotation]) // Anything else counts as never.
	return count
}

// SupersedePatch returns the merge patch that takes the label and the mark off a ConfigMap, and names its successor.
func SupersedePatch(configMap *corev1.ConfigMap, successor string) []byte {
	next := Mark(nil).on(configMap)
	next.Annotations[supersededByAnnotation] = successor
	next.Annotations[supersededAnnotation] = strconv.Itoa(timesSuperseded(configMap) + 1)
	next.Labels = maps.Clone(next.Labels)
	delete(next.Labels, label.Rules)
	return metadataPatch(configMap.ObjectMeta, next).encode()
}
