package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/podstatus"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// dependents and otherMode restate the documents, so that the checks do not lean on the code that they check.
var (
	dependents = map[string]string{"driver": "plugin", "vfio": "sandbox"}
	otherMode  = map[string][]string{"driver": {"vfio", "sandbox"}, "vfio": {"driver", "plugin"}, "sandbox": {"driver", "plugin"}}
)

// checkWrite looks at each write of the controller to a node. A write that is on its way cannot be called back,
// so it passes if any of the documents that were in force meanwhile allow it.
func (w *world) checkWrite(n *node, before *corev1.Node, request *write) {
	after, old, inForce := n.object, n.read(before).State, request.documents
	if rollout.Tainted(after) != (n.state().Disruption != nil) {
		w.violate(n, "the taint and the slot disagree")
	}
	if rollout.Tainted(after) && !rollout.Tainted(before) {
		w.checkBudget(n, inForce)
		if n.read(before).State.Disruption == nil && !rollout.Up(before) {
			w.violate(n, "it took a slot while it was NotReady")
		}
	}
	// These compare two states, which says nothing if the first is not the controller's.
	if !n.tampered {
		w.checkPace(n, old, inForce)
		w.checkHold(n, old)
		w.checkNewRules(n, before, request)
		w.checkStage(n, old, inForce)
		w.checkWindow(n, before, request)
		w.checkStack(n, old)
	} else {
		n.everTampered = true
	}
	w.checkStartup(n, before)
	w.checkProtection(n)
	n.forgetUntrackedDevice()
	users := func(labels map[string]string) map[string]string {
		theirs := maps.Clone(labels)
		maps.DeleteFunc(theirs, func(key, _ string) bool { return label.WrittenByController(key) })
		return theirs
	}
	cordonedForDrain := rollout.Tainted(after) && n.state().Disruption.Cordon
	if after.Spec.Unschedulable != (n.cordonedByAdmin || cordonedForDrain) || !maps.Equal(users(before.Labels), users(after.Labels)) {
		w.violate(n, "the admin's cordon or labels were changed")
	}

	for name, rule := range n.state().Rules {
		if rule.Ready && rule.HostState != "" && !n.verified[rule.Revision+after.Status.NodeInfo.BootID] {
			w.violate(n, "%s is labelled ready, but was not verified in this boot", name)
		}
		if rule.Reason == state.DeviceLost && (rule.Ready || !rule.Running() || after.Labels[label.LostPrefix+name] == "") {
			w.violate(n, "%s lingers, but is ready, or has no pod, or has lost no device", name)
		}
		if rule.Running() && w.revisionOn(n, name) == nil && !w.deletedByHand[render.DaemonSetName(name, rule.Revision)] {
			w.violate(n, "%s is labelled for a DaemonSet that does not exist", name)
		}
	}
	for _, p := range n.pods {
		if p.revision == nil {
			continue
		}
		key := label.RulePrefix + p.revision.Rule
		if before.Labels[key] != p.revision.ID || after.Labels[key] == p.revision.ID {
			continue
		}
		w.checkStop(n, p)
		skipped := slices.ContainsFunc(slices.Collect(maps.Keys(after.Labels)), func(key string) bool { return strings.Contains(key, "skip") })
		deleted := w.everDeleted || slices.ContainsFunc(inForce, func(set *ruleset.Set) bool {
			return len(set.Rules) < len(old.Rules) || set.Rule(p.revision.Rule) == nil
		})
		w.checkClaimsAreGone(n, p)
		followsItsDaemon := n.state().Rules[p.revision.Rule].StoppedForDaemon
		if !followsItsDaemon && after.Labels[label.Scanned] == "" && old.Scanned && old.Disruption == nil && !n.tampered && !skipped && !deleted && !slices.ContainsFunc(slices.Collect(maps.Values(old.Rules)), leaving) {
			w.violate(n, "%s left because NFD's labels did", p.revision.Rule)
		}
	}
}

func (w *world) revisionOn(n *node, rule string) *revision.Revision {
	return w.revision(rule, n.state().Rules[rule].Revision)
}

// revision returns nil for one that has no DaemonSet.
func (w *world) revision(rule, id string) *revision.Revision {
	if found := w.daemonSets[render.DaemonSetName(rule, id)]; found != nil {
		return found.revision
	}
	return nil
}

// checkLeads looks at each request that changes a node or a pod.
func (c *controller) checkLeads(n *node, deed string) {
	if c != c.w.controller {
		c.w.violate(n, "a former leader has %s", deed)
	}
}

// checkReplacement looks at a ready pod that the controller deletes. Its successor must not be outdated too.
func (w *world) checkReplacement(n *node, p *pod) {
	found := w.daemonSets[render.DaemonSetName(p.revision.Rule, p.revision.ID)]
	if found == nil || !podstatus.IsReady(p.object) || n.state().Rules[p.revision.Rule].Reason != state.Replacing || w.formerLeaderWroteDaemonSet {
		return
	}
	template := found.object.Spec.Template.Spec
	for _, c := range slices.Concat(template.InitContainers, template.Containers) {
		if strings.HasPrefix(c.Image, "hwrules:") && c.Image != w.controller.image {
			w.violate(n, "the pod of %s was deleted, and comes back with %s", p.revision.Rule, c.Image)
		}
	}
}

// checkEviction wants the user's pod to have had the time that waitFor gives it.
func (w *world) checkEviction(n *node) {
	change, since := n.state().Disruption, w.files.waitsSince
	if change == nil || since.IsZero() || n.tampered || w.everStaged {
		return
	}
	firstTry := change.Attempt == 0 && change.Began.After(since) && change.Targets["driver"] != ""
	if firstTry && w.now.Before(change.Began.Add(w.files.inForce.Rule("driver").WaitTimeout())) {
		w.violate(n, "a pod was evicted before waitFor's time was up")
	}
}

func leaving(rule state.Rule) bool { return rule.Phase == state.Leaving }

// checkBudget looks at a slot just granted, against the documents that the controller has.
func (w *world) checkBudget(n *node, inForce []*ruleset.Set) {
	var err error
	for _, set := range inForce {
		err = w.budgetError(n, set)
		if err == nil {
			return
		}
	}
	w.violate(n, "%v", err)
}

func (w *world) budgetError(n *node, set *ruleset.Set) error {
	budgets := map[string]string{}
	for _, pool := range set.Pools {
		budgets[pool.Name] = "1"
		if pool.Spec.MaxUnavailable != nil {
			budgets[pool.Name] = pool.Spec.MaxUnavailable.String()
		}
	}
	poolsOf := func(n *node) []string {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(budgets)), func(pool string) bool { return n.object.Labels[pool] == "" })
		if len(names) == 0 {
			return []string{""}
		}
		return names
	}
	pools := poolsOf(n)
	if len(pools) > 1 {
		return fmt.Errorf("a node in pools %v was given a slot", pools)
	}
	members, disrupted := 0, 0
	for _, other := range w.nodes {
		if slices.Contains(poolsOf(other), pools[0]) {
			members++
			// A node that came to be in several pools has the slot of the one that it was in.
			elsewhere := len(poolsOf(other)) > 1 && (other.state().Disruption == nil || other.state().Disruption.Pool != pools[0])
			if rollout.Tainted(other.object) && !elsewhere {
				disrupted++
			}
		}
	}
	if allowed := map[string]int{"": 1, "0": 0, "1": 1, "2": 2, "3": 3, "25%": max(1, members/4), "50%": max(1, members/2)}[budgets[pools[0]]]; disrupted > allowed {
		return fmt.Errorf("the budget is exceeded: %d nodes of pool %q are disrupted, and %d may be", disrupted, pools[0], allowed)
	}
	return nil
}

// checkPace looks at a node that is given a driver which it has not verified, with or without a slot.
func (w *world) checkPace(n *node, old state.Node, inForce []*ruleset.Set) {
	trying := func(s state.Node) bool {
		r := s.Rules["driver"]
		if s.Disruption != nil && s.Disruption.Targets["driver"] != "" && s.Disruption.Targets["driver"] != r.Revision {
			return true
		}
		return r.Running() && r.Unproven && (r.Phase == state.Starting || r.Phase == state.Failed)
	}
	was := old.Rules["driver"]
	hadAShare := (old.Disruption != nil && old.Disruption.Targets["driver"] != "") ||
		(was.Running() && !was.Ready && (was.Phase == state.Starting || was.Phase == state.Failed || was.Reason == state.NodeDown || was.Reason == state.PodRejected))
	now := n.state()
	aimsAtAnother := now.Disruption != nil && now.Disruption.Targets["driver"] != "" && now.Disruption.Targets["driver"] != was.Revision
	keepsRevision := was.Running() && now.Rules["driver"].Revision == was.Revision && !aimsAtAnother
	if hadAShare || keepsRevision || !trying(now) {
		return
	}
	nodes := slices.DeleteFunc(slices.Clone(w.nodes), func(other *node) bool { return other.tampered || !trying(other.state()) || !w.sharesPace(n, other) })
	allowed := 0
	for _, set := range inForce {
		if driver := set.Rule("driver"); driver != nil {
			allowed = max(allowed, driver.Spec.Rollout.MaxStarting.IntValue())
		}
	}
	// Once the rule is deleted, a pool that waits for that goes by the pace of its own edition.
	if allowed == 0 && w.everStaged {
		allowed = fastestPace
	}
	if len(nodes) > allowed {
		w.violate(n, "%d nodes have an unproven driver, and maxStarting is %d", len(nodes), allowed)
	}
}

// checkNewRules looks at the rules that a write starts, or takes a slot for.
func (w *world) checkNewRules(n *node, before *corev1.Node, request *write) {
	old, now := n.read(before).State, n.state()
	isNew := func(name string) bool {
		return old.Rules[name].Revision == "" && now.Rules[name].Running() && old.Disruption == nil
	}
	if isNew("no-gpu") && !now.Scanned {
		w.violate(n, "a rule for an absent device started before the scan")
	}
	if n.object.Labels[corev1.LabelOSStable] == "windows" && len(now.Labels()) > len(now.Modes) {
		w.violate(n, "a Windows node was given a rule")
	}
	if old.Disruption != nil || now.Disruption == nil {
		return
	}
	if before.Labels[mode] == "nonsense" && before.Labels[label.ModePrefix+"npu"] == "vm" && now.Disruption.Targets["driver"] != "" {
		w.violate(n, "a mistyped mode took the node out of its mode")
	}
	for name, target := range now.Disruption.Targets {
		if target != "" && request.podsWereRefused {
			w.violate(n, "a slot was taken for %s, whose pods are refused", name)
		}
	}
}

// checkHold looks at a node that is labelled to keep what it has.
func (w *world) checkHold(n *node, old state.Node) {
	newKernel := func(r state.Rule) bool { return r.Kernel != n.object.Status.NodeInfo.KernelVersion }
	if n.object.Labels[label.Hold] == "" || old.Disruption != nil || slices.ContainsFunc(slices.Collect(maps.Values(old.Rules)), newKernel) {
		return
	}
	for name, rule := range n.state().Rules {
		if rule.Running() && rule.Revision != old.Rules[name].Revision {
			w.violate(n, "a held node was given another revision of %s", name)
		}
	}
}

// checkStop looks at a rule's pod that the controller removes.
func (w *world) checkStop(n *node, p *pod) {
	runs := p.startedIn == n.machine.BootID() && p.object.DeletionTimestamp == nil
	if p.revision.HasDaemon() && runs && (!rollout.Tainted(n.object) || n.userPod() != nil) {
		w.violate(n, "the driver daemon of %s was stopped without a slot and a drain", p.revision.Rule)
	}
}

// checkStart looks at a rule's pod that a DaemonSet has just made.
func (w *world) checkStart(n *node, rev *revision.Revision) {
	w.checkOneAllocator(n, rev)
	for _, rival := range otherMode[rev.Rule] {
		if p := n.podOf(rival); p != nil && p.startedIn == n.machine.BootID() && w.files.inForce.Rule(rival) != nil {
			w.violate(n, "%s starts while %s, of the other mode, still runs", rev.Rule, rival)
		}
	}
}

// checkTask looks at a one-shot pod that the controller creates.
func (w *world) checkTask(n *node, task *task) {
	// A deletion is an edit like any other, so a pool runs the rule until that is promoted.
	awaitsPromotion := w.fleet != nil || (w.everStaged && !n.isCanary())
	onDevice := slices.Contains([]render.Operation{render.Inspect, render.Reset, render.Withhold}, task.Operation)
	if w.files.inForce.Rule(task.Rule) == nil && !awaitsPromotion && !onDevice && task.Operation != render.Restore {
		w.violate(n, "%s was ordered for the deleted rule %s", task.Operation, task.Rule)
	}
	if task.Operation == render.Reboot && n.state().Rules[task.Rule].RebootedFor == "" {
		w.violate(n, "a reboot was ordered before it was recorded")
	}
}

// checkDisplacement looks at the moment when a one-shot pod takes something away.
func (w *world) checkDisplacement(n *node, task *task) {
	if !rollout.Tainted(n.object) {
		w.violate(n, "%s %s displaced something without a slot", task.Operation, task.Rule)
	}
	if n.userPod() != nil {
		w.violate(n, "%s %s displaced something under a user's pod", task.Operation, task.Rule)
	}
	for _, rule := range []string{task.Rule, dependents[task.Rule]} {
		if p := n.podOf(rule); p != nil && p.startedIn == n.machine.BootID() && w.files.inForce.Rule(rule) != nil {
			w.violate(n, "%s %s displaced something while %s still ran", task.Operation, task.Rule, rule)
		}
	}
}

func (n *node) hasHostStateOf(rev *revision.Revision) bool {
	spec, err := protocol.ParseSpec(render.Request(rev, nil))
	must(err)
	return n.machine.Has(spec)
}

// checkStatusIsCurrent looks at a cluster at rest. Whatever its nodes wait for, `hwrules status` must not say that it is the controller.
func (w *world) checkStatusIsCurrent() {
	if w.configMaps.Named(objects.LastGood) == nil || !w.controller.documents.Loaded() || w.configMaps.Named(objects.Withdraw) != nil {
		return
	}
	stored, err := objects.ReadInForce(w.configMaps.Named(objects.LastGood))
	must(err)
	planner := rollout.New(stored.Set, w.renderOptions()).WithStages(stored.Stages)
	for _, n := range w.nodes {
		if errors.Is(n.read(n.object).StateErr, state.ErrNewer) {
			continue
		}
		for _, outcome := range w.forecastBy(planner, n.object, nil).Outcomes {
			if outcome.Stale {
				w.violate(n, "the status of %s is %+v, and does not answer %+v", outcome.Rule, n.state().Rules[outcome.Rule], outcome.Wanted)
			}
		}
	}
}

// checkSettled compares a cluster at rest with what `hwrules plan` says of it.
func (w *world) checkSettled() {
	w.checkStatusIsCurrent()
	for _, n := range w.nodes {
		progress := n.state()
		// A copy without hwrules' marks, so that the forecast owes nothing to the history.
		forecast := w.forecast(rollout.WithState(n.object, state.Node{}), nil)
		want := map[string]string{}
		for _, outcome := range forecast.Outcomes {
			if rev := outcome.Revision; rev != nil {
				want[label.RulePrefix+rev.Rule], want[label.ReadyPrefix+rev.Rule] = rev.ID, "true"
				if rev.HostState != "" && !n.hasHostStateOf(rev) {
					w.violate(n, "the host does not have %s", rev.Rule)
				}
			}
		}
		for _, mode := range forecast.Modes {
			if mode.SkippedBy == "" {
				want[label.ModePrefix+mode.Name] = mode.Value
			}
		}
		got := maps.Clone(n.object.Labels)
		maps.DeleteFunc(got, func(key, _ string) bool { return !label.WrittenByController(key) })
		if !maps.Equal(got, want) {
			w.violate(n, "settled with %v, and plan says %v; its state is %s", got, want, progress)
		}
		if len(n.object.Spec.Taints) > 0 || slices.ContainsFunc(n.pods, func(p *pod) bool { return p.task != nil }) {
			w.violate(n, "a taint or a one-shot pod is left")
		}
	}

	writes := w.serial
	w.restartController()
	if w.run(); w.serial != writes {
		w.violate(w.nodes[0], "a restart in a settled cluster wrote something")
	}
}
