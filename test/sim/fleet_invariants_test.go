package sim

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/label"
)

// These checks restate pool a's stage and window, and know an edition by what the documents' knobs put into it.

var startupTaint = corev1.Taint{Key: label.StartingTaint, Effect: corev1.TaintEffectNoSchedule}

const versionAnnotation = "example.com/version"

// editionsIn returns the editions in force, by rule.
func editionsIn(set *ruleset.Set) map[string]string {
	editions := map[string]string{}
	if r := set.Rule("plugin"); r != nil {
		editions[r.Name] = r.Spec.Workload.Spec.Containers[0].Image
	}
	if r := set.Rule("gpu"); r != nil {
		editions[r.Name] = r.Spec.Driver.Daemon.Spec.Containers[0].Image
	}
	if r := set.Rule("driver"); r != nil {
		editions[r.Name] = "driver:" + strings.Split(r.Spec.Vars["V"].Expression, "'")[3]
	}
	return editions
}

// editionOf returns "" for the other rules, and for a driver whose version the node has chosen.
func editionOf(n *node, rev *revision.Revision) string {
	switch {
	case rev.Rule == "plugin":
		return rev.Workload.Spec.Containers[0].Image
	case rev.Rule == "gpu":
		return rev.Driver.Daemon.Spec.Containers[0].Image
	case rev.Rule == "driver" && !n.everChoseAVersion:
		return "driver:" + rev.Driver.Modules[0].Parameters["version"]
	}
	return ""
}

func isStaged(set *ruleset.Set) bool {
	return set.Pool("a") != nil && len(set.Pool("a").Spec.After) > 0
}

// noteProvenEditions errs on the side of proof, since the controller's view of the canary may lag.
func (w *world) noteProvenEditions() {
	set := w.files.inForce
	w.everStaged = w.everStaged || isStaged(set)
	for rule, edition := range editionsIn(set) {
		if !isStaged(set) {
			w.provenAt[edition] = time.Time{}
			continue
		}
		fails := func(n *node) bool {
			if n.object.Labels["canary"] == "" {
				return false
			}
			if change := n.state().Disruption; change != nil && change.Targets[rule] != "" && !n.tampered {
				return true
			}
			p := n.podOf(rule)
			stays := p != nil && n.object.Labels[label.RulePrefix+rule] == p.revision.ID && n.object.Labels[label.LostPrefix+rule] == ""
			return stays && editionOf(n, p.revision) != "" && (editionOf(n, p.revision) != edition || p.startedIn == "")
		}
		if _, proven := w.provenAt[edition]; !proven && !slices.ContainsFunc(w.nodes, fails) {
			w.provenAt[edition] = w.now
		}
	}
}

// checkStage looks at each revision that a node of pool a is given, or takes a slot for.
func (w *world) checkStage(n *node, old state.Node, inForce []*ruleset.Set) {
	if n.object.Labels["a"] == "" || slices.ContainsFunc(inForce, func(set *ruleset.Set) bool { return !isStaged(set) }) {
		return
	}
	now := n.state()
	for name, rule := range now.Rules {
		id := rule.Revision
		if now.Disruption != nil && now.Disruption.Targets[name] != "" {
			id = now.Disruption.Targets[name]
		}
		rev := w.revision(name, id)
		if rev == nil || id == old.Rules[name].Revision || editionOf(n, rev) == "" {
			continue
		}
		if since, proven := w.provenAt[editionOf(n, rev)]; !proven || w.now.Before(since.Add(soak)) {
			w.violate(n, "it gets %s, which has not soaked on the canary", editionOf(n, rev))
		}
	}
}

// sharesPace is false for two nodes that stages may keep on different editions, since each edition has a maxStarting of its own.
func (w *world) sharesPace(a, b *node) bool {
	return !w.everStaged || (a.object.Labels["a"] == b.object.Labels["a"] && a.object.Labels["b"] == b.object.Labels["b"] && a.isCanary() == b.isCanary())
}

func (n *node) isCanary() bool { return n.object.Labels["canary"] != "" }

// checkWindow looks at a disruption that begins in pool a.
func (w *world) checkWindow(n *node, before *corev1.Node, request *write) {
	begins := rollout.Tainted(n.object) && !rollout.Tainted(before) && n.read(before).State.Disruption == nil
	alwaysOpen := func(set *ruleset.Set) bool { return set.Pool("a") == nil || len(set.Pool("a").Spec.Windows) == 0 }
	if !begins || n.object.Labels["a"] == "" || slices.ContainsFunc(request.documents, alwaysOpen) || slices.Contains(before.Spec.Taints, startupTaint) {
		return
	}
	if request.sentAt.Minute()%20 >= 5 && before.Annotations[label.NowAnnotation] == "" {
		w.violate(n, "a disruption began at %s, outside the window", request.sentAt.Format(time.TimeOnly))
	}
}

// checkStartup looks at a write that removes the start-up taint.
func (w *world) checkStartup(n *node, before *corev1.Node) {
	if !slices.Contains(before.Spec.Taints, startupTaint) || slices.Contains(n.object.Spec.Taints, startupTaint) {
		return
	}
	if n.object.Labels[label.Scanned] == "" {
		w.violate(n, "it lost the start-up taint before it was scanned")
	}
	for name, rule := range n.state().Rules {
		if rule.Running() && !rule.Ready && n.object.Labels[label.LostPrefix+name] == "" {
			w.violate(n, "it lost the start-up taint before %s was ready", name)
		}
	}
}
