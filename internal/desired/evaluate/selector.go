package evaluate

import "k8s.io/apimachinery/pkg/labels"

// selectsButFor leaves out the requirements on the keys that are excused, and says whether there were any.
func selectsButFor(selector labels.Selector, nodeLabels labels.Set, excused func(key string) bool) (selects, anyExcused bool) {
	if selector == nil {
		return true, false
	}
	requirements, selectsAnything := selector.Requirements()
	for i := range requirements {
		if excused(requirements[i].Key()) {
			anyExcused = true
		} else if !requirements[i].Matches(nodeLabels) {
			return false, false
		}
	}
	return selectsAnything, anyExcused
}
