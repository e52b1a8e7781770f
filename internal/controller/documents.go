package controller

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hwrules/hwrules/internal/config/lastgood"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/stage"
)

// documents is what is in force. Only the documents' worker touches it.
type documents struct {
	loaded       bool
	state        *lastgood.State
	stored       []byte
	stages       stage.Progress
	uninstalling bool
	problems     []string
	// missingSince is when rules were first found to run without the last good copies.
	missingSince time.Time
	// refusedVerdicts has, by ConfigMap, the last patch that the API server refused.
	refusedVerdicts map[string]string
}

// syncDocuments reads every file, stores what is in force, and only then acts on it.
func (l *leader) syncDocuments(ctx context.Context) error {
	d := &l.documents
	lastGood := cached[corev1.ConfigMap](l.caches.configMaps, l.namespace, objects.LastGood)
	if !d.loaded && lastGood != nil {
		var err error
		if d.state, d.stages, err = objects.InForce(lastGood); err != nil {
			return fmt.Errorf("doing nothing, because ConfigMap %s cannot be read; delete it to start again from the files: %w", objects.LastGood, err)
		}
		d.problems = strings.Split(lastGood.Data[objects.ProblemsKey], "\n")
	}
	var configMaps []*corev1.ConfigMap
	for _, object := range l.caches.configMaps.List() {
		configMaps = append(configMaps, object.(*corev1.ConfigMap))
	}
	files, err := l.readFiles(configMaps)
	if err != nil {
		return err
	}

	next, result := lastgood.Next(d.state, files, time.Now(), l.config.DeleteGrace, l.nodes.RuleInUse, d.stages.Documents()...)
	l.reportProblems(result.Diagnostics)
	if !d.loaded && lastGood == nil && result.Diagnostics.HasErrors() && len(l.caches.daemonSets.ListKeys()) > 0 {
		return fmt.Errorf("doing nothing until the files are mended, because ConfigMap %s is gone and rules that run may be in them", objects.LastGood)
	}
	if !d.loaded && lastGood == nil && l.awaitRestore() {
		return nil
	}
	stored := next.Marshal()
	uninstalling := cached[corev1.ConfigMap](l.caches.configMaps, l.namespace, objects.Withdraw) != nil
	edited := !d.loaded || uninstalling != d.uninstalling || !bytes.Equal(stored, d.stored)
	stages := l.nextStages(next, result.Set, !edited && !uninstalling)
	binary := map[string][]byte{objects.StateKey: stored}
	if len(stages) > 0 {
		binary[objects.StagesKey] = stages.Marshal()
	}
	reports := map[string]string{objects.ProblemsKey: strings.Join(d.problems, "\n")}
	if nodeErrors := l.nodes.NodeErrors(); len(nodeErrors) > 0 {
		reports[objects.NodeErrorsKey] = strings.Join(nodeErrors, "\n")
	}
	if err := l.putConfigMap(ctx, objects.LastGood, reports, binary); err != nil {
		return err
	}

	if edited || !stages.HoldsBackTheSame(d.stages) {
		l.followDocuments(slices.Concat(next.Documents(), stages.Documents()))
		set, lags := result.Set, stages.Lags(next.Documents(), result.Set)
		if uninstalling {
			set, lags = rollout.ForUninstall(set), nil
		}
		slog.Info("documents in force", "rules", len(set.Rules), "devices", len(set.UserDevices), "modes", len(set.Modes), "pools", len(set.Pools), "withdrawn", uninstalling)
		l.nodes.SetPlanner(rollout.New(set, l.config.Render).WithLags(lags))
	}
	d.loaded, d.state, d.stored, d.uninstalling = true, next, stored, uninstalling
	l.setStages(stages, result.Set, edited)
	l.classQueue.Add(classesKey)
	if !result.Recheck.IsZero() {
		l.documentQueue.AddAfter(documentsKey, time.Until(result.Recheck))
	}
	return errors.Join(l.publishDevices(ctx, result.Set), l.publishVerdicts(ctx, configMaps, result.Diagnostics))
}

// awaitRestore is for a start with DaemonSets but without the last good copies, as after a restore in which ConfigMaps come back
// one by one. Any Rule, Pool or Device may still be missing, so all get the grace of deleted ones. It reports whether to wait.
func (l *leader) awaitRestore() bool {
	if len(l.caches.daemonSets.ListKeys()) == 0 {
		return false
	}
	if l.documents.missingSince.IsZero() {
		l.documents.missingSince = time.Now()
		slog.Warn("doing nothing for now, because rules run whose last good copies are gone", "for", l.config.DeleteGrace.String())
	}
	left := l.config.DeleteGrace - time.Since(l.documents.missingSince)
	if left > 0 {
		l.documentQueue.AddAfter(documentsKey, left)
	}
	return left > 0
}

func (l *leader) readFiles(configMaps []*corev1.ConfigMap) ([]yamldoc.File, error) {
	var files []yamldoc.File
	if l.config.RulesDir != "" {
		var err error
		if files, err = yamldoc.ReadDir(l.config.RulesDir); err != nil {
			return nil, fmt.Errorf("the documents in force stay, because --rules-dir cannot be read: %w", err)
		}
	}
	for _, configMap := range configMaps {
		if objects.HoldsDocuments(configMap) {
			files = append(files, objects.Files(configMap)...)
		}
	}
	slices.SortFunc(files, func(a, b yamldoc.File) int { return strings.Compare(a.Name, b.Name) })
	return files, nil
}

// publishDevices writes JSON, which is YAML, so that no id is ever read as a number.
func (l *leader) publishDevices(ctx context.Context, set *ruleset.Set) error {
	var documents []string
	for _, d := range set.UserDevices {
		text, err := json.Marshal(d)
		if err != nil {
			return err
		}
		documents = append(documents, string(text)+"\n")
	}
	return l.putConfigMap(ctx, objects.Devices, objects.DevicesData(strings.Join(documents, "---\n")), nil)
}

// putConfigMap writes one of the controller's own ConfigMaps, unless it already has this content.
func (l *leader) putConfigMap(ctx context.Context, name string, data map[string]string, binary map[string][]byte) error {
	upToDate := func(found *corev1.ConfigMap) bool {
		return found != nil && equality.Semantic.DeepEqual(found.Data, data) && equality.Semantic.DeepEqual(found.BinaryData, binary)
	}
	if upToDate(cached[corev1.ConfigMap](l.caches.configMaps, l.namespace, name)) {
		return nil
	}
	client := l.client.CoreV1().ConfigMaps(l.namespace)
	found, err := client.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/managed-by": "hwrules"}}
		_, err = client.Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: data, BinaryData: binary}, metav1.CreateOptions{})
	case err == nil && !upToDate(found):
		found.Data, found.BinaryData = data, binary
		_, err = client.Update(ctx, found, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", name, err)
	}
	return nil
}
