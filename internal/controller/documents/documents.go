// Package documents reads the rule files, stores those that are in force, and hands them to the planner.
// Package lastgood decides which those are. Start reading at Reconciler.Sync.
package documents

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/lastgood"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/nodecache"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/controller/stages"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
	"github.com/hwrules/hwrules/pkg/rule"
)

// Reconciler lasts for one term of leadership. Only one goroutine may call Sync.
type Reconciler struct {
	ConfigMaps *ConfigMaps
	// ReadDir returns the files of --rules-dir.
	ReadDir func() ([]yamldoc.File, error)
	// DaemonSets returns those of the rules.
	DaemonSets  func() []*appsv1.DaemonSet
	Nodes       *nodecache.Cache
	Stages      *stages.Tracker
	Problems    *Problems
	Render      render.Options
	DeleteGrace time.Duration
	// Settle is how long a ConfigMap must have had a problem before its mark says so.
	Settle  time.Duration
	Now     func() time.Time
	Requeue kube.Requeue
	// Changed is given the documents that any pool runs, before the nodes are planned for them.
	Changed func([]*ruleset.Document)

	// stored is nil while the cluster has no last good copies.
	stored *lastgood.State
	// storedSet is made from stored.
	storedSet *ruleset.Set
	// planned is what the planner was last given, or nil.
	planned *inForce
	// missingSince is when rules were first found to run without the last good copies.
	missingSince time.Time
	// doubtedSince has, by name, the ConfigMaps whose problem has yet to settle.
	doubtedSince map[string]time.Time
}

// inForce is all that a planner is made from.
type inForce struct {
	state         *lastgood.State
	encoded       []byte
	set           *ruleset.Set
	stages        stage.Record
	encodedStages []byte
	withdrawn     bool
	// incomplete says that some file has no version in force.
	incomplete bool
}

// Loaded reports whether the planner has documents. Until it does, every rule would look deleted.
func (r *Reconciler) Loaded() bool { return r.planned != nil }

// Sync reads every file, stores what is in force, and only then acts on it.
func (r *Reconciler) Sync(ctx context.Context) error {
	if err := r.restore(); err != nil {
		return err
	}
	configMaps := kube.Typed[corev1.ConfigMap](r.ConfigMaps.Watched.List())
	collection := objects.Collect(configMaps)
	files, err := r.readFiles(collection)
	if err != nil {
		r.goOnWithoutDir(ctx, err)
		return err
	}
	next, result := lastgood.Next(r.stored, files, r.Now(), r.DeleteGrace, r.Nodes.RuleInUse, r.earlierEditions()...)
	if r.isLost() {
		if wait, err := r.awaitRestore(result.Diagnostics); wait {
			r.Problems.report(result.Diagnostics)
			return err
		}
	}

	documents, diagnostics := r.prepare(files, next, result.Set), result.Diagnostics
	err = r.store(ctx, documents, diagnostics)
	switch {
	case kube.Refused(err):
		diagnostics = slices.Concat(r.refuse(files, next, err), diagnostics)
		documents = r.keepStored(ctx, files, diagnostics)
	case err != nil:
		return err
	case !result.Recheck.IsZero():
		r.Requeue(result.Recheck.Sub(r.Now()))
	}
	r.Problems.report(diagnostics)
	if documents != nil {
		r.activate(documents)
		err = errors.Join(err, r.ConfigMaps.putDevices(ctx, documents.set))
	}
	return errors.Join(err, r.mark(ctx, configMaps, collection.Superseded, diagnostics))
}

// earlierEditions returns the documents that waiting pools still run. It adds deleted Rules, which pools are about to wait for,
// so that a Device is not dropped before the Rule that names it.
func (r *Reconciler) earlierEditions() []*ruleset.Document {
	record := r.Stages.Stored()
	if !record.Stamp.Staged || r.stored == nil {
		return record.Documents()
	}
	deletedRules := slices.DeleteFunc(r.stored.Deleted(), func(d *ruleset.Document) bool { return d.Kind != rule.Kind })
	return append(record.Documents(), deletedRules...)
}

// refuse returns an error for each file that would be in force, if only next could be stored.
func (r *Reconciler) refuse(files []yamldoc.File, next *lastgood.State, refusal error) (diagnostics diag.List) {
	const format = "it is not in force, because it cannot be stored: %.500s"
	for _, file := range files {
		if next.Holds(file) && !r.stored.Holds(file) {
			diagnostics.Errorf(diag.Position{File: file.Name}, format, refusal.Error())
		}
	}
	if len(diagnostics) == 0 {
		diagnostics.Errorf(diag.Position{File: objects.LastGoodFile}, "a deletion or a promotion waits, because it cannot be stored: %.500s", refusal.Error())
	}
	return diagnostics
}

// keepStored returns the documents that are already stored, or nil if none are. Their soaks go on, if that much can be stored.
func (r *Reconciler) keepStored(ctx context.Context, files []yamldoc.File, diagnostics diag.List) *inForce {
	if r.stored == nil {
		return nil
	}
	kept := r.prepare(files, r.stored, r.storedSet)
	if r.store(ctx, kept, diagnostics) != nil {
		kept.stages = r.Stages.Stored()
		kept.encodedStages = kept.stages.Marshal()
	}
	return kept
}

// goOnWithoutDir keeps the nodes served, and has `status` fail, while the directory cannot be read.
func (r *Reconciler) goOnWithoutDir(ctx context.Context, cause error) {
	dir := yamldoc.File{Name: "--rules-dir"}
	var diagnostics diag.List
	diagnostics.Errorf(diag.Position{File: dir.Name}, "%s", cause)
	r.Problems.report(diagnostics)
	if kept := r.keepStored(ctx, []yamldoc.File{dir}, diagnostics); kept != nil {
		r.activate(kept)
	}
}

func (r *Reconciler) readFiles(collection objects.Collection) ([]yamldoc.File, error) {
	files, err := r.ReadDir()
	if err != nil {
		return nil, fmt.Errorf("the documents in force stay, because the directory of rules cannot be read: %w", err)
	}
	files = append(files, collection.Files...)
	slices.SortFunc(files, func(a, b yamldoc.File) int { return strings.Compare(a.Name, b.Name) })
	return files, nil
}

// prepare holds new edits back from the pools that come after others, and promotes those that have soaked.
func (r *Reconciler) prepare(files []yamldoc.File, state *lastgood.State, set *ruleset.Set) *inForce {
	next := &inForce{state: state, set: set, withdrawn: r.ConfigMaps.Watched.Named(objects.Withdraw) != nil}
	next.incomplete = slices.ContainsFunc(files, func(file yamldoc.File) bool { return !state.HasVersionOf(file.Name) })
	// Compressing is most of the work of a sync that finds no edit.
	if r.Loaded() && state.Equal(r.planned.state) {
		next.encoded = r.planned.encoded
	} else {
		next.encoded = state.Marshal()
	}
	next.stages = r.nextStages(next)
	if r.Loaded() && reflect.DeepEqual(next.stages, r.planned.stages) {
		next.encodedStages = r.planned.encodedStages
	} else {
		next.encodedStages = next.stages.Marshal()
	}
	return next
}

func (r *Reconciler) nextStages(next *inForce) stage.Record {
	stored := r.Stages.Stored()
	record := stored
	edited := r.stored == nil || !next.state.Equal(r.stored)
	switch {
	case r.isLost():
		rules, stamps := r.Nodes.Running()
		staged := slices.ContainsFunc(stamps, func(stamp state.Stamp) bool { return stamp.Staged })
		record = stage.Lost(next.set, stage.Running{Rules: rules, Devices: objects.SharedDevices(r.DaemonSets()), Staged: staged}, r.Now())
	case edited:
		record = stored.WithEdits(cmp.Or(r.storedSet, &ruleset.Set{}), next.set, r.Now())
	case next.hasDocumentsOf(r.planned) && !next.withdrawn:
		record = r.Stages.Promoted(stored, next.set)
	}
	if edited || !record.HoldsBackTheSame(stored) || record.Stamp == (state.Stamp{}) {
		record = record.Restamped(r.Now())
	}
	return record
}

func (f *inForce) hasDocumentsOf(other *inForce) bool {
	return other != nil && f.withdrawn == other.withdrawn && bytes.Equal(f.encoded, other.encoded)
}

func (r *Reconciler) store(ctx context.Context, next *inForce, diagnostics diag.List) error {
	binary := map[string][]byte{objects.StateKey: next.encoded}
	if next.encodedStages != nil {
		binary[objects.StagesKey] = next.encodedStages
	}
	stamp, _ := json.Marshal(next.stages.Stamp) // Plain data always encodes.
	reports := map[string]string{objects.StampKey: string(stamp), objects.ProblemsKey: strings.Join(problemLines(diagnostics), "\n")}
	if nodeErrors := r.Nodes.NodeErrors(); len(nodeErrors) > 0 {
		reports[objects.NodeErrorsKey] = strings.Join(nodeErrors, "\n")
	}
	return r.ConfigMaps.put(ctx, objects.LastGood, reports, binary)
}

// activate takes documents that are stored. If they differ from the former ones, every node is planned again.
func (r *Reconciler) activate(next *inForce) {
	changed := !next.hasDocumentsOf(r.planned) || !next.stages.HoldsBackTheSame(r.planned.stages) || next.stages.Stamp != r.planned.stages.Stamp ||
		next.incomplete != r.planned.incomplete
	r.stored, r.storedSet, r.planned = next.state, next.set, next
	r.Stages.SetStored(next.stages)
	if !changed {
		return
	}
	r.Changed(slices.Concat(next.state.Documents(), next.stages.Documents()))
	set, record := next.set, next.stages
	if next.withdrawn {
		set, record = rollout.ForUninstall(set, record), stage.Record{Stamp: record.Stamp}
	}
	slog.Info("documents in force", "rules", len(set.Rules), "devices", len(set.UserDevices), "modes", len(set.Modes), "pools", len(set.Pools), "withdrawn", next.withdrawn)
	planner := rollout.New(set, r.Render).WithStages(record)
	planner.FilesAreMissing = next.incomplete
	r.Nodes.SetPlanner(planner)
	r.Stages.Recheck()
}
