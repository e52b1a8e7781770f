package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/controller/objects"
	"github.com/hwrules/hwrules/internal/controller/recoverer"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/health"
	"github.com/hwrules/hwrules/internal/rollout/recovery"
	"github.com/hwrules/hwrules/pkg/label"
)

const HoldersUnknown = "the kubelet has not said which pods hold the devices; if that lasts, set the chart's kubeletRootDir to the kubelet's --root-dir"

// deviceUsers is what the nodes' reports and the cluster's pods say of the pods that use hwrules' resources.
type deviceUsers struct {
	pods []User
	// notes are by node.
	notes map[string][]string
	// warnings say what could not be read.
	warnings []string
	// goodUntil is when to read it all again.
	goodUntil time.Time
}

// users lists every pod of the cluster. So it answers from memory for a few times as long as that took.
func (c *observer) users(ctx context.Context, set *ruleset.Set, nodes []*corev1.Node) (deviceUsers, error) {
	began := time.Now()
	if began.Before(c.lastUsers.goodUntil) {
		return c.lastUsers, nil
	}
	users := deviceUsers{notes: distinctNotes(set, nodes)}
	holders, holdersErr := c.judgeHolders(ctx, set, nodes, users.notes)
	others, othersErr := c.judgeRequests(ctx, set, nodes)
	for _, err := range []error{holdersErr, othersErr} {
		if apierrors.IsForbidden(err) {
			users.warnings = append(users.warnings, "warning: pods may be without their devices, for all that is known: "+err.Error())
		} else if err != nil {
			return deviceUsers{}, err
		}
	}
	// The node's word on a pod is the more exact.
	others = slices.DeleteFunc(others, func(other recovery.Finding) bool {
		return other.Reason == recovery.NoDevice && slices.ContainsFunc(holders, func(f recovery.Finding) bool { return f.Pod.UID == other.Pod.UID })
	})
	users.pods, users.goodUntil = UsersOf(append(holders, others...)), time.Now().Add(4*time.Since(began))
	c.lastUsers = users
	return users, nil
}

// judgeHolders reads the reports that need attention, and adds to the nodes' notes.
func (c *observer) judgeHolders(ctx context.Context, set *ruleset.Set, nodes []*corev1.Node, notes map[string][]string) ([]recovery.Finding, error) {
	inspector := recoverer.Inspector{Client: c, Set: set, Nodes: nodes}
	var findings []recovery.Finding
	for _, node := range nodes {
		// A node that is switched off has a report that no longer changes.
		if node.Labels[label.Attention] == "" || !rollout.Up(node) {
			continue
		}
		inspection, err := inspector.Inspect(ctx, node)
		if err != nil {
			return nil, err
		}
		findings, notes[node.Name] = append(findings, inspection.Findings...), append(notes[node.Name], ReportNotes(inspection.Report, node)...)
	}
	return findings, nil
}

// ReportNotes says what a node's report has to tell beyond its pods' troubles.
func ReportNotes(report objects.Report, node *corev1.Node) []string {
	if report.Err != nil {
		return []string{report.Err.Error() + "; no pod is replaced for a lost device"}
	}
	var notes []string
	for _, problem := range report.Problems {
		notes = append(notes, string(problem))
	}
	for _, notice := range health.Notices(report.NodeReport) {
		notes = append(notes, notice.Message)
	}
	running := recovery.RunningRules(report.NodeReport, node)
	for _, r := range running {
		if r.HoldersUnknown != "" {
			notes = append(notes, fmt.Sprintf("rule %s: %s: %s", r.Rule, HoldersUnknown, r.HoldersUnknown))
		}
		for _, d := range r.Devices {
			if d.Withheld != "" && !d.Faulty && !hasOwnRule(d, running) {
				notes = append(notes, fmt.Sprintf("%s is not offered as %s: %s", d.Hardware, d.Resource, d.Withheld))
			}
		}
	}
	return notes
}

// hasOwnRule reports whether a device that a distinct rule has passed over is served by another.
func hasOwnRule(d protocol.ServedDevice, reports []protocol.RuleReport) bool {
	return d.PassedOver && slices.ContainsFunc(reports, func(r protocol.RuleReport) bool {
		return slices.ContainsFunc(r.Devices, func(other protocol.ServedDevice) bool {
			return other.SamePlace(d.Hardware) && !other.Lost && other.Withheld == ""
		})
	})
}

// distinctNotes finds the distinct rules that still serve several devices, as they did before they had that field.
func distinctNotes(set *ruleset.Set, nodes []*corev1.Node) map[string][]string {
	notes := map[string][]string{}
	for _, r := range set.Rules {
		if r.Spec.Expose == nil || !r.Spec.Expose.Distinct {
			continue
		}
		resource, units, serving := ruleset.Resource(r.Spec.Expose), int64(0), []string{}
		for _, node := range nodes {
			if allocatable := node.Status.Allocatable[corev1.ResourceName(resource)]; !allocatable.IsZero() && node.Labels[label.ReadyPrefix+r.Name] != "" {
				units, serving = units+allocatable.Value(), append(serving, node.Name)
			}
		}
		if units <= int64(max(1, r.Spec.Expose.Shares)) {
			continue
		}
		for _, name := range serving {
			notes[name] = append(notes[name], "several devices serve "+resource+", so a pod may get another one when it is replaced; give each a Rule of its own")
		}
	}
	return notes
}
