package source

import (
	"testing"

	"github.com/hwrules/hwrules/pkg/label"
)

func TestAKernelThatNeedsSignedModulesIsLabelled(t *testing.T) {
	const enforce, lockdown = "sys/module/module/parameters/sig_enforce", "sys/kernel/security/lockdown"
	for _, c := range []struct{ file, text, want string }{
		{enforce, "N\n", ""},
		{enforce, "Y\n", "true"},
		{lockdown, "[none] integrity confidentiality\n", ""},
		{lockdown, "none [integrity] confidentiality\n", "true"},
		{lockdown, "none integrity [confidentiality]\n", "true"},
	} {
		n := newNode(t)
		n.write(c.file, c.text)
		n.settle()
		if got := n.file.Read().Labels[label.SignedModules]; got != c.want {
			t.Errorf("with %q in %s, the label is %q", c.text, c.file, got)
		}
	}
}
