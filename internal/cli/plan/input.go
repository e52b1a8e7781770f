package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/localnode"
	"github.com/hwrules/hwrules/internal/cli/rulefiles"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/desired/render"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/version"
	"github.com/hwrules/hwrules/pkg/device"
)

// planFlags choose the documents and nodes that plan and explain work on.
type planFlags struct {
	files               *rulefiles.Flag
	cluster             *connection.Flags
	nodesFile, sysfs    string
	useCluster, replace bool
	// from is a flag of plan alone.
	from []string
}

func addPlanFlags(cmd *cobra.Command) *planFlags {
	f := &planFlags{files: rulefiles.AddRecursiveFlag(cmd), cluster: connection.AddFlags(cmd)}
	cmd.Flags().StringVar(&f.nodesFile, "nodes", "", "a `file` from kubectl get nodes -o yaml or -o json, or - for standard input")
	cmd.Flags().StringVar(&f.sysfs, "sysfs", "/sys", "plan for a machine with the devices in this `directory`, or in a file from scan --record")
	cmd.Flags().BoolVar(&f.useCluster, "cluster", false, "use the cluster's nodes, and its documents with those of -f laid over them")
	cmd.Flags().BoolVar(&f.replace, "replace", false, "with --cluster, take the documents of -f as all there are")
	cmd.MarkFlagsMutuallyExclusive("nodes", "sysfs", "cluster")
	return f
}

// planInput is the documents, nodes and pods that the planner runs on, read once.
type planInput struct {
	planner *rollout.Planner
	// nodes are sorted by name.
	nodes     []*corev1.Node
	pods      map[string][]*corev1.Pod
	revisions map[string]*revision.Revision
	devices   map[string]device.Spec
	// stages has the edits that wait, or that would once the files are applied. The planner leaves them out, and so shows where each node ends up.
	stages stage.Record
	// allNodes means that the nodes are all that a cluster has.
	allNodes bool
	// cluster is set if the nodes are a cluster's.
	cluster *connection.Cluster
	// sysfs is set when the one node is this machine.
	sysfs string
	// former holds the documents before an edit, if there is one.
	former *ruleset.Set
	// inGrace plans for the time in which the documents that the edit deletes are still in force. It may be nil.
	inGrace *rollout.Planner
	// warnings say what is doubtful about those.
	warnings []string
	// titles names the made-up nodes of RuleTests, which may all have one name.
	titles map[*corev1.Node]string
}

func (input *planInput) inputOf(node *corev1.Node) rollout.Input {
	return rollout.Input{Node: rollout.Read(node), ManagedPods: input.pods[node.Name], Revisions: input.revisions, Now: time.Now()}
}

func (input *planInput) forecast(node *corev1.Node) (rollout.Forecast, error) {
	in := input.inputOf(node)
	forecast, err := input.planner.Forecast(in)
	if err != nil || input.inGrace == nil {
		return forecast, err
	}
	meanwhile, err := input.inGrace.Forecast(in)
	return forecast.After(meanwhile), err
}

// withDeleted returns the edited documents together with those that the edit deletes. It returns nil if it deletes none,
// or if they are not valid together, since the edit then waits for the deleted ones to go.
func withDeleted(former, edited *ruleset.Set) *ruleset.Set {
	if former == nil {
		return nil
	}
	deleted := slices.DeleteFunc(slices.Clone(former.Documents), func(old *ruleset.Document) bool {
		_, kept := slices.BinarySearchFunc(edited.Documents, old.ID, func(d *ruleset.Document, id ruleset.ID) int { return d.Compare(id) })
		return kept
	})
	if len(deleted) == 0 {
		return nil
	}
	both, _ := ruleset.Assemble(slices.Concat(edited.Documents, deleted))
	return both
}

// setsInTurn returns the documents that are in force, from before an edit until after it.
func (input *planInput) setsInTurn() []*ruleset.Set {
	if input.inGrace == nil {
		return []*ruleset.Set{input.former, input.planner.Set()}
	}
	return []*ruleset.Set{input.former, input.inGrace.Set(), input.planner.Set()}
}

// load reads what the flags name. If the node to plan for is this machine, machine is its name; "" means the host name.
func (f *planFlags) load(cmd *cobra.Command, machine string) (*planInput, error) {
	for _, flag := range append([]string{"replace"}, connection.AccessFlags...) {
		if cmd.Flags().Changed(flag) && !f.useCluster {
			return nil, display.Usagef("--%s needs --cluster", flag)
		}
	}
	if f.replace && !f.files.Given() {
		return nil, display.Usagef("--replace needs -f")
	}
	if len(f.from) > 0 && !f.files.Given() {
		return nil, display.Usagef("--from needs -f, with the edited documents")
	}
	if f.nodesFile == "-" && slices.Contains(f.files.Paths, "-") {
		return nil, display.Usagef("--nodes and -f cannot both read standard input")
	}
	if slices.Contains(f.from, "-") && (f.nodesFile == "-" || slices.Contains(f.files.Paths, "-")) {
		return nil, display.Usagef("--from cannot read standard input if another flag does")
	}

	input := &planInput{allNodes: f.useCluster || f.nodesFile != ""}
	var set *ruleset.Set
	var err error
	switch {
	case f.useCluster:
		set, err = f.loadCluster(cmd, input)
	case len(f.from) > 0:
		set, err = f.loadEdit(cmd, input)
		if cmd.Flags().Changed("sysfs") {
			input.sysfs = localnode.SysfsMount(f.sysfs)
		}
	default:
		set, err = f.loadOffline(cmd, input, machine)
	}
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(input.nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	input.devices = set.Devices
	if input.former != nil {
		// Files alone do not say what has yet to be promoted, so each pool is taken to run the former ones.
		input.stages = input.stages.WithEdits(input.former, set, time.Now())
	}
	input.planner = newPlanner(set, f.cluster.Namespace)
	if meanwhile := withDeleted(input.former, set); meanwhile != nil {
		input.inGrace = newPlanner(meanwhile, f.cluster.Namespace)
	}
	return input, nil
}

func newPlanner(set *ruleset.Set, namespace string) *rollout.Planner {
	// hwrules' own image is no part of a revision, so any name serves.
	return rollout.New(set, render.Options{Namespace: namespace, Image: cmp.Or(version.Image, "hwrules"), PriorityClass: render.DefaultPriorityClass})
}

func (f *planFlags) loadOffline(cmd *cobra.Command, input *planInput, machine string) (*ruleset.Set, error) {
	set, err := f.files.Assemble(cmd, f.files.ReadOr(cmd, nil))
	if err != nil {
		return nil, err
	}
	if f.nodesFile != "" {
		input.nodes, err = readNodes(cmd, f.nodesFile)
		return set, err
	}
	node, err := localnode.New(f.sysfs, cmp.Or(machine, localnode.HostName()), set)
	input.nodes, input.sysfs = []*corev1.Node{node}, localnode.SysfsMount(f.sysfs)
	return set, err
}

func (f *planFlags) loadCluster(cmd *cobra.Command, input *planInput) (*ruleset.Set, error) {
	ctx := cmd.Context()
	c, err := f.cluster.Connect()
	if err != nil {
		return nil, err
	}
	input.cluster = c
	input.nodes, err = c.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	input.pods, err = c.PodsByNode(ctx)
	if err != nil {
		return nil, err
	}
	input.revisions, err = c.Revisions(ctx)
	if err != nil {
		return nil, err
	}
	s, err := c.Documents(ctx)
	if err != nil {
		return nil, err
	}

	input.stages = s.Stages
	if s.InForce == nil {
		cmd.PrintErrln("warning: " + c.NotInstalled(ctx).Error())
		f.files.Warned = true
	} else if f.files.Given() {
		input.former, _ = ruleset.Assemble(s.InForce.Documents()) // What is in force has no errors.
	}
	if f.replace || s.InForce == nil {
		return f.files.Assemble(cmd, f.files.ReadOr(cmd, s.Files))
	}
	set, err := f.files.Overlay(cmd, s.InForce.Documents())
	if err == nil && s.Withdrawn {
		set = rollout.ForUninstall(set, s.Stages)
		input.stages = stage.Record{}
	}
	return set, err
}
