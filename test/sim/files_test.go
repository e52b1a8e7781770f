package sim

import (
	"bytes"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/lastgood"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout"
)

// ruleFiles follows the files with a loader of its own, so that no invariant leans on what the controller has made of them.
type ruleFiles struct {
	present []lastgood.File
	// inForce keeps a deleted driver daemon for good. The controller drops it once no node runs it.
	inForce *ruleset.Set

	loaded  []lastgood.File
	state   *lastgood.State
	recheck time.Time
	// waitsSince is when the rule "driver" got its waitFor, or zero.
	waitsSince time.Time
}

// followFiles takes any edit of the files, and the end of any grace.
func (w *world) followFiles() {
	f := &w.files
	if w.fleet != nil {
		f.inForce = &ruleset.Set{}
		return
	}
	same := slices.EqualFunc(f.present, f.loaded, func(a, b lastgood.File) bool { return a.Name == b.Name && bytes.Equal(a.Data, b.Data) })
	if f.inForce != nil && same && (f.recheck.IsZero() || w.now.Before(f.recheck)) {
		return
	}
	var result lastgood.Result
	f.state, result = lastgood.Next(f.state, f.present, w.now, deleteGrace, func(string) bool { return true })
	f.loaded, f.inForce, f.recheck = f.present, result.Set, result.Recheck
	w.everDeleted = w.everDeleted || w.documents.deleted["gpu"]
	if driver := f.inForce.Rule("driver"); driver == nil || driver.WaitFor == nil {
		f.waitsSince = time.Time{}
	} else if f.waitsSince.IsZero() {
		f.waitsSince = w.now
	}
	w.noteProvenEditions()
	for _, write := range w.inFlight {
		write.documents = append(write.documents, f.inForce)
	}
}

// forecast is what `hwrules plan --cluster` would say of a node.
func (w *world) forecast(object *corev1.Node, pods []*corev1.Pod) rollout.Forecast {
	return w.forecastBy(rollout.New(w.files.inForce, w.renderOptions()), object, pods)
}

func (w *world) forecastBy(planner *rollout.Planner, object *corev1.Node, pods []*corev1.Pod) rollout.Forecast {
	in := rollout.Input{Node: rollout.Read(object), Revisions: map[string]*revision.Revision{}, Now: w.now}
	in.ManagedPods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !isOwn(pod) })
	for name, daemonSet := range w.daemonSets {
		in.Revisions[name] = daemonSet.revision
	}
	forecast, err := planner.Forecast(in)
	must(err)
	return forecast
}
