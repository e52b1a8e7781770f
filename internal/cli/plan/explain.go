package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/status"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
	"github.com/hwrules/hwrules/internal/controller/recoverer"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

func NewExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain NODE [RULE]",
		Short: "Say why a node does or does not get a rule",
		Long: `Say why a node does or does not get each rule: every clause with its value on that node, the mode
and where it came from, the group's winner, the resolved images, the pool, and the present wait.
For this machine it also shows the device nodes that a pod would get.

It takes the same input as plan. Without --nodes or --cluster, NODE is a name for this machine.`,
		Example: `  hwrules explain worker-3 --cluster
  hwrules explain worker-3 coral --cluster -f edited.yaml
  hwrules explain this-machine -f rules/`,
	}
	flags, output := addPlanFlags(cmd), display.AddFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args = flags.files.TakeYAMLArgs(args)
		if len(args) != 1 && len(args) != 2 {
			return display.Usagef("expected a node's name and at most one rule's; got %s", display.Counted(len(args), "name"))
		}
		input, err := flags.load(cmd, args[0])
		if err != nil {
			return err
		}
		node, err := connection.FindNode(input.nodes, args[0])
		if err != nil {
			return err
		}
		forecast, err := input.forecast(node)
		if err != nil {
			return err
		}
		resources, err := input.resources(node.Name, forecast)
		if err != nil {
			return err
		}
		explanation := explainNode(node, forecast, resources)
		explanation.PoolNotes = input.poolNotes(node, forecast.Pools)
		if input.cluster != nil {
			explanation.addReport(cmd.Context(), input, node)
		}
		if len(args) == 2 {
			explanation.Rules, err = onlyRule(explanation.Rules, args[1])
			if err != nil {
				return err
			}
		}
		return output.Write(cmd, explanation, explanation.text)
	}
	return cmd
}

// addReport says what the node's report comes to, and which parts of it count for nothing.
// A node that has never had a report is worth a word only if a rule offers its devices.
func (s *nodeExplanation) addReport(ctx context.Context, input *planInput, node *corev1.Node) {
	inspection, err := recoverer.Inspector{Client: input.cluster, Set: input.planner.Set(), Nodes: input.nodes}.Inspect(ctx, node)
	exposes := slices.ContainsFunc(s.Rules, func(r ruleExplanation) bool { return r.Resource != nil })
	switch {
	case err != nil:
		s.ReportNotes = []string{err.Error()}
	case exposes || !errors.Is(inspection.Report.Err, protocol.ErrNoReport):
		s.ReportNotes, s.Users = append(status.ReportNotes(inspection.Report, node), inspection.Doubts...), status.UsersOf(inspection.Findings)
	}
}

func onlyRule(rules []ruleExplanation, name string) ([]ruleExplanation, error) {
	var names []string
	for _, r := range rules {
		if r.Rule == name {
			return []ruleExplanation{r}, nil
		}
		names = append(names, r.Rule)
	}
	return nil, fmt.Errorf("no Rule is named %q%s", name, yamldoc.DidYouMean(name, names))
}

func (s nodeExplanation) text() string {
	var out strings.Builder
	line := func(depth int, format string, args ...any) {
		out.WriteString(strings.Repeat("  ", depth) + display.Printable(fmt.Sprintf(format, args...)) + "\n")
	}
	line(0, "node %s, kernel %s, %s", s.Node, display.OrDash(s.Kernel), display.OrDash(s.Arch))
	switch len(s.Pools) {
	case 0:
		line(1, "pool: none, so it shares the one slot of %s", rollout.PoolTitle(""))
	case 1:
		line(1, "pool: %s", s.Pools[0])
	default:
		line(1, "pool: %s; a node in several is never disrupted", strings.Join(s.Pools, " and "))
	}
	for _, note := range s.PoolNotes {
		line(2, "it %s", note)
	}
	for _, mode := range s.Modes {
		line(1, "mode %s: %s", mode.Name, mode.text())
	}
	if s.Step != "" {
		line(1, "holds a slot, at step %s", s.Step)
	}
	if s.Reset != "" {
		line(1, "%s", s.Reset)
	}
	for _, note := range s.ReportNotes {
		line(1, "devices: %s", note)
	}
	for _, u := range s.Users {
		line(1, "pod %s: %s: %s", u.Pod, u.Reason, u.Message)
	}

	for _, r := range s.Rules {
		out.WriteString("\n")
		line(0, "rule %s %s", r.Rule, r.headline())
		for _, clause := range r.Clauses {
			line(1+clause.Depth, "%s => %s", clause.Text, clause.Value)
		}
		for _, fact := range r.facts() {
			line(1, "%s", fact)
		}
	}
	return out.String()
}

func (m modeExplanation) text() string {
	text := m.Value + ", from " + m.Source
	if m.Error != "" {
		text = m.Error
	}
	if m.SkippedBy != "" {
		text += "; skipped by " + m.SkippedBy
	}
	if m.Ignored != "" {
		text += "; " + m.Ignored
	}
	return text
}

func (r ruleExplanation) headline() string {
	where := ""
	if r.Source != "" {
		where = "(" + r.Source + ") "
	}
	switch {
	case r.Reason == string(state.DeviceLost):
		return where + "no longer matches: " + r.Message
	case r.Held:
		return where + "is held as it is: " + r.Message
	case r.Applies:
		return where + "applies"
	case r.AwaitsScan:
		return where + "may apply once NFD has published hwrules-source's labels for this node; see that both run there"
	}
	return where + "does not apply: " + r.Message
}

func (r ruleExplanation) facts() []string {
	var facts []string
	if r.Group != "" {
		facts = append(facts, "group "+r.Group+": "+r.Winner+" wins")
	}
	if len(r.Needs) > 0 {
		facts = append(facts, "waits for: "+strings.Join(r.Needs, ", "))
	}
	for _, v := range r.Vars {
		facts = append(facts, fmt.Sprintf("$(%s): %q", v.Name, v.Value))
	}
	if len(r.Images) > 0 {
		facts = append(facts, "images: "+strings.Join(r.Images, ", "))
	}
	if len(r.Test) > 0 {
		facts = append(facts, "test: "+strings.Join(r.Test, ", ")+" runs before a disruption or a start-up taint ends")
	}
	for _, s := range r.Settings {
		facts = append(facts, fmt.Sprintf("setting: %s is %q on each device of Device %s", s.Attribute, s.Value, s.Device))
	}
	if r.SRIOV != nil {
		facts = append(facts, fmt.Sprintf("virtual functions: %d on each card of Device %s", r.SRIOV.NumVFs, r.SRIOV.Device))
	}
	if r.Resource != nil {
		if r.Resource.DeviceClass != "" {
			facts = append(facts, "DeviceClass: "+r.Resource.DeviceClass)
		} else {
			facts = append(facts, "resource: "+r.Resource.Name)
		}
		for _, d := range r.Resource.Devices {
			facts = append(facts, "  a pod that is given "+d.Address+" gets "+d.text())
		}
	}
	if r.Revision != "" {
		facts = append(facts, "revision: "+r.Revision)
	}
	if r.Change != nil {
		facts = append(facts, "next: "+r.Change.text()+"; disruption: "+r.Change.disruption())
	}
	if running := r.Running; running != nil {
		health := map[bool]string{true: "Ready", false: "not ready"}[running.Ready]
		if running.Health.Phase != "" {
			health = status.Describe(running.Health.Status, running.Health.Since)
		}
		facts = append(facts, "runs "+cmp.Or(running.Version, running.Revision)+": "+health)
	}
	if r.Now != nil {
		facts = append(facts, "now: "+status.Describe(*r.Now, r.Since))
	}
	return facts
}
