package rollout

import (
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// A daemon's driver goes when its container exits, and the kubelet starts that again without asking anyone.
// The rules that depend on it follow suit, with no slot, since their users have lost the driver already.

// markWithoutDaemon finds the running rules that depend on a daemon, directly or not, which is not ready or has restarted under them.
func markWithoutDaemon(rules ruleList) {
	for _, daemon := range rules {
		if !daemon.progress.Daemon || !daemon.progress.Running() {
			continue
		}
		for _, r := range rules.dependentsOf(ruleList{daemon}) {
			if !r.progress.Running() || r.lingers() {
				continue
			}
			// Such a pod has handles on the old driver, and may keep the daemon from loading it again.
			// Stopping another daemon or a DRA driver takes a slot, so those run on.
			outlived := r.hasOutlived(daemon) && !r.progress.Daemon && !r.progress.UsersLeaveFirst
			if r.outlivedDaemon = r.outlivedDaemon || outlived; r.withoutDaemon == nil && (outlived || !daemon.reports.Ready) {
				r.withoutDaemon = new(because(state.Dependency, "it needs %s, which is not ready", daemon.name))
			}
		}
	}
}

// hasOutlived reports whether the rule's pod has been running since before the present run of a daemon. Both times are the node's.
func (r *ruleState) hasOutlived(daemon *ruleState) bool {
	if r.reports.WaitedUntil.IsZero() || daemon.current == nil {
		return false
	}
	for _, container := range daemon.current.DaemonContainers() {
		if since, running := daemon.reports.RunningSince[container.Name]; !running || since.After(r.reports.WaitedUntil) {
			return true
		}
	}
	return false
}
