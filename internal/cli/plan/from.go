package plan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/localnode"
	"github.com/hwrules/hwrules/internal/cli/testcase"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/rollout"
)

// loadEdit is for --from. It gives the input nodes on which the former documents have rolled out.
func (f *planFlags) loadEdit(cmd *cobra.Command, input *planInput) (*ruleset.Set, error) {
	files := f.files.Read(cmd)
	set, err := f.files.Assemble(cmd, files)
	if err != nil {
		return nil, err
	}
	if input.former, input.warnings, err = f.loadFormer(cmd); err != nil {
		return nil, err
	}
	input.warnings = append(input.warnings, f.encryptedEdits(cmd, files)...)
	nodes, err := f.nodesOfEdit(cmd, files, input.former, set)
	if err != nil {
		return nil, err
	}
	formerPlanner := newPlanner(input.former, f.cluster.Namespace)
	input.revisions, input.titles = map[string]*revision.Revision{}, map[*corev1.Node]string{}
	for _, n := range nodes {
		settled, err := formerPlanner.Settled(n.before, time.Now())
		if err != nil {
			return nil, fmt.Errorf("node %s: %w", n.before.Name, err)
		}
		node := rollout.WithState(n.after, settled.Node.State)
		node.Status = settled.Node.Status
		maps.Copy(input.revisions, settled.Revisions)
		input.nodes, input.titles[node] = append(input.nodes, node), n.title
	}
	return set, nil
}

// encryptedEdits warns of each file that may hold encrypted documents, unless the other side has the same.
func (f *planFlags) encryptedEdits(cmd *cobra.Command, edited []yamldoc.File) (warnings []string) {
	former, _ := f.files.ReadPaths(cmd, f.from) // loadFormer has reported on them.
	for _, side := range [][2][]yamldoc.File{{former, edited}, {edited, former}} {
		for _, file := range side[0] {
			if slices.ContainsFunc(side[1], func(other yamldoc.File) bool { return bytes.Equal(file.Data, other.Data) }) {
				continue
			}
			if _, diags := file.Documents(); diags.Has(yamldoc.Encrypted) {
				warnings = append(warnings, file.Name+" is encrypted and differs, so this plan may understate the drains")
			}
		}
	}
	return warnings
}

// loadFormer leaves out the documents that have errors, since the edit may be what mends them.
func (f *planFlags) loadFormer(cmd *cobra.Command) (_ *ruleset.Set, warnings []string, _ error) {
	const understated = "; the cluster may run an earlier version, and then this plan understates the drains"
	files, aboutFolders := f.files.ReadPaths(cmd, f.from)
	display.PrintDiagnostics(cmd, aboutFolders)
	var documents []*ruleset.Document
	for _, file := range files {
		if file.Err != nil {
			return nil, nil, fmt.Errorf("--from: %s cannot be read: %w", file.Name, file.Err)
		}
		parsed, diags := ruleset.ParseFile(file, nil)
		if documents = append(documents, parsed...); diags.HasErrors() {
			warnings = append(warnings, file.Name+" has errors, so some of its documents count as new"+understated)
		}
	}
	for {
		set, faults := ruleset.Check(documents)
		i := slices.IndexFunc(faults, func(fault ruleset.Fault) bool { return !fault.Warning })
		if i < 0 {
			return set, warnings, nil
		}
		warnings = append(warnings, fmt.Sprintf("%s, so that document counts as new", faults[i].Diagnostic)+understated)
		documents = slices.DeleteFunc(documents, func(d *ruleset.Document) bool { return d == faults[i].Documents[0] })
	}
}

// editedNode is a node with the labels that it has before an edit and after it. They differ if a Device is edited.
type editedNode struct {
	before, after *corev1.Node
	title         string
}

func (f *planFlags) nodesOfEdit(cmd *cobra.Command, files []yamldoc.File, former, edited *ruleset.Set) ([]editedNode, error) {
	var nodes []editedNode
	if f.nodesFile != "" {
		listed, err := readNodes(cmd, f.nodesFile)
		for _, node := range listed {
			nodes = append(nodes, editedNode{before: node, after: node})
		}
		return nodes, err
	}
	if cmd.Flags().Changed("sysfs") {
		before, beforeErr := localnode.New(f.sysfs, localnode.HostName(), former)
		after, afterErr := localnode.New(f.sysfs, localnode.HostName(), edited)
		return []editedNode{{before: before, after: after}}, cmp.Or(beforeErr, afterErr)
	}

	cases, diags := testcase.Parse(files)
	if f.files.Report(cmd, diags); diags.HasErrors() {
		return nil, display.ErrReported
	}
	formerDevices, formerErr := match.NewSet(former.AllDevices())
	devices, err := match.NewSet(edited.AllDevices())
	if err := errors.Join(formerErr, err); err != nil {
		return nil, err
	}
	for _, c := range cases {
		// Its node is made to be held, which says nothing about the edit.
		if len(c.Expect.Held) == 0 {
			nodes = append(nodes, editedNode{c.MakeNode(formerDevices), c.MakeNode(devices), c.Name})
		}
	}
	return nodes, nil
}
