package sim

import (
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/pkg/label"
)

// server returns the revision of the rule "plugin" that would give a new pod its device, or nil.
func (n *node) server() *revision.Revision {
	p := n.podOf("plugin")
	if p == nil || p.startedIn != n.machine.BootID() || n.object.Labels[label.RulePrefix+"plugin"] != p.revision.ID {
		return nil
	}
	return p.revision
}

func (p *pod) holdsClaim() bool { return p != nil && p.servedBy != nil && p.servedBy.ViaDRA() }

// forgetUntrackedDevice covers what the manual excepts: nothing remembers the users of a rule that has left, or whose state was overwritten.
func (n *node) forgetUntrackedDevice() {
	if user := n.userPod(); user != nil && (n.tampered || n.state().Rules["plugin"].Revision == "") {
		user.servedBy = nil
	}
}

// checkOneAllocator looks at a rule's pod that a DaemonSet has just made.
func (w *world) checkOneAllocator(n *node, rev *revision.Revision) {
	if user := n.userPod(); rev.Rule == "plugin" && !n.tampered && user != nil && user.servedBy != nil && user.servedBy.ViaDRA() != rev.ViaDRA() {
		w.violate(n, "a device that a pod has is offered again, in the other way")
	}
}

// checkClaimsAreGone looks at a rule's pod that the controller removes.
func (w *world) checkClaimsAreGone(n *node, p *pod) {
	replaced := n.object.Labels[label.RulePrefix+p.revision.Rule] != ""
	if p.revision.Rule == "plugin" && p.revision.ViaDRA() && !replaced && n.userPod().holdsClaim() {
		w.violate(n, "the DRA driver left before the pod that holds its claim")
	}
}
