package sim

import (
	"testing"

	"github.com/hwrules/hwrules/pkg/label"
)

func TestOnlyANodeThatNeedsSignedModulesIsCheckedBeforeADriverChanges(t *testing.T) {
	s := begin(t, nil)
	s.put(loading("one", "true", 1, ""))
	s.put(loading("one", "true", 2, ""))
	s.expect("deeds", s.deeds(), []string{"n0: evict infer-n0", "n0: displace one: Done"})

	s.schedule(s.nodes[0])
	s.setLabel(s.nodes[0], label.SignedModules, "true")
	s.settle()
	s.expect("deeds when the label comes", s.deeds(), []string{})
	s.put(loading("one", "true", 3, ""))
	s.expect("deeds with the label", s.deeds(), []string{"n0: check one: Done", "n0: evict infer-n0", "n0: displace one: Done"})
}
