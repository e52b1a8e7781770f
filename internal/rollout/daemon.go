package rollout

import (
	"slices"

	"github.com/hwrules/hwrules/internal/rollout/state"
)

// A daemon's driver goes when its container exits, and the kubelet starts that again without asking anyone.
// The rules that depend on it follow suit, with no slot, since their users have lost the driver already.

// markWithoutDaemon finds the running rules that depend on a daemon, directly or not, which is not ready or has restarted under them.
func markWithoutDaemon(rules ruleList) {
	if !rules.any((*ruleState).runsDaemon) {
		return
	}
	for _, r := range rules {
		r.daemons = rules.daemonsUnder(r)
		if !r.progress.Running() || r.lingers() {
			continue
		}
		// Such a pod has handles on the old driver, and may keep the daemon from loading it again.
		// Stopping another daemon or a DRA driver takes a slot, so those run on.
		mayStop := !r.progress.Daemon && !r.progress.UsersLeaveFirst
		r.outlivedDaemon = mayStop && r.daemons.any(r.hasOutlived)
		lacks := func(daemon *ruleState) bool { return !daemon.reports.Ready || (mayStop && r.hasOutlived(daemon)) }
		if daemon := r.daemons.find(lacks); daemon != nil {
			r.withoutDaemon = new(because(state.Dependency, "it needs %s, which is not ready", daemon.name))
		}
	}
}

func (r *ruleState) runsDaemon() bool { return r.progress.Daemon && r.progress.Running() }

// daemonsUnder goes by what a rule's start waits for. Any other daemon would have it stopped and started for ever.
func (l ruleList) daemonsUnder(r *ruleState) ruleList {
	needs := r.dependsOn
	if r.intent == intentRun {
		names := l.dependenciesOf(r)
		needs = func(other *ruleState) bool { return slices.Contains(names, other.name) }
	}
	var daemons ruleList
	for _, dependency := range l.filter(needs) {
		if dependency.runsDaemon() {
			daemons = append(daemons, dependency)
		}
		daemons = append(daemons, dependency.daemons...)
	}
	return l.filter(func(other *ruleState) bool { return slices.Contains(daemons, other) })
}

// hasOutlived reports whether the rule's pod has been running since before the present run of a daemon. Both times are the node's.
func (r *ruleState) hasOutlived(daemon *ruleState) bool {
	since, runs := daemon.daemonRunsSince()
	waited := r.reports.WaitedUntil
	return !waited.IsZero() && (!runs || (since > waited.Unix() && since > r.progress.DaemonSince))
}

// daemonRunsSince returns the last start among the containers of driver.daemon, in Unix time, and whether all of them run.
func (r *ruleState) daemonRunsSince() (since int64, runs bool) {
	if r.current == nil {
		return 0, true
	}
	for _, container := range r.current.DaemonContainers() {
		started, running := r.reports.RunningSince[container.Name]
		if !running {
			return 0, false
		}
		since = max(since, started.Unix())
	}
	return since, true
}

// noteDaemonsRun remembers which run a rule's pod is replaced for. A clock that was set back would otherwise make each new pod look older than that.
func (r *ruleState) noteDaemonsRun() {
	r.progress.DaemonSince = 0
	for _, daemon := range r.daemons {
		since, _ := daemon.daemonRunsSince()
		r.progress.DaemonSince = max(r.progress.DaemonSince, since)
	}
}
