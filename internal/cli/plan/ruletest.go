package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/connection"
	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/cli/rulefiles"
	"github.com/hwrules/hwrules/internal/cli/testcase"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/hardware/match"
)

func NewTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test -f FILE...",
		Short: "Check that made-up nodes get what RuleTests expect",
		Long: `Run the RuleTests among the files against the other documents. Each case describes a node and its devices,
and says what it should get. No cluster is needed. A case that fails is shown with the reasons that explain gives.`,
		Example: `  hwrules test -f rules.yaml -f tests.yaml
  hwrules test -R -f clusters/production`,
	}
	files, output := rulefiles.AddRecursiveFlag(cmd), display.AddFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if files.Paths = append(files.Paths, args...); !files.Given() {
			return display.Usagef("nothing to test; give -f FILE")
		}
		read := files.Read(cmd)
		set, err := files.Assemble(cmd, read)
		cases, diags := testcase.ParseFor(set, read)
		if files.Report(cmd, diags); err != nil || diags.HasErrors() {
			return display.ErrReported
		}
		if len(cases) == 0 {
			return errors.New("the files hold no RuleTest")
		}
		report, err := runCases(set, cases)
		if err != nil {
			return err
		}
		if err := output.Write(cmd, report, report.text); err != nil || report.Failed == 0 {
			return err
		}
		return display.ErrReported
	}
	return cmd
}

// testReport is the JSON of `test`.
type testReport struct {
	Passed int          `json:"passed"`
	Failed int          `json:"failed"`
	Cases  []caseResult `json:"cases"`
}

type caseResult struct {
	Test       string              `json:"test"`
	Name       string              `json:"name"`
	Source     string              `json:"source"`
	Passed     bool                `json:"passed"`
	Mismatches []testcase.Mismatch `json:"mismatches,omitempty"`
	// Explanation covers the rules that the mismatches are about.
	Explanation *nodeExplanation `json:"explanation,omitempty"`
}

func runCases(set *ruleset.Set, cases []testcase.Case) (*testReport, error) {
	devices, err := match.NewSet(set.AllDevices())
	if err != nil {
		return nil, err
	}
	input, report := &planInput{planner: newPlanner(set, connection.DefaultNamespace)}, &testReport{}
	for _, c := range cases {
		node := c.MakeNode(devices)
		forecast, err := input.forecast(node)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Pos, err)
		}
		findings := c.Health(node.Name, devices, set.Devices)
		units, err := c.Units(node.Name, forecast, set.Devices, findings)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Pos, err)
		}
		result := caseResult{Test: c.Test, Name: c.Name, Source: c.Pos.String(), Mismatches: c.Compare(node, forecast, units, findings)}
		if result.Passed = len(result.Mismatches) == 0; result.Passed {
			report.Passed++
		} else {
			report.Failed++
			result.Explanation = new(explainNode(node, forecast, nil))
			result.Explanation.Rules = rulesInvolved(set, result.Explanation.Rules, result.Mismatches)
		}
		report.Cases = append(report.Cases, result)
	}
	return report, nil
}

// rulesInvolved adds an entry for an expected rule that does not exist, as after a typo.
func rulesInvolved(set *ruleset.Set, rules []ruleExplanation, mismatches []testcase.Mismatch) []ruleExplanation {
	involved := []ruleExplanation{}
	add := func(r ruleExplanation) {
		if !slices.ContainsFunc(involved, func(other ruleExplanation) bool { return other.Rule == r.Rule }) {
			involved = append(involved, r)
		}
	}
	for _, m := range mismatches {
		for _, r := range rules {
			if m.Field == "images" && len(r.Images) > 0 || m.Field == "resources" && offersOneOf(set.Rule(r.Rule), m.Missing) {
				add(r)
			}
		}
		if m.Field != "rules" && m.Field != "held" && m.Field != "unhealthy" {
			continue
		}
		for _, name := range slices.Concat(m.Missing, m.Unexpected) {
			if named, err := onlyRule(rules, name); err != nil {
				add(ruleExplanation{ruleVerdict: ruleVerdict{Rule: name, Reason: "Unknown", Message: err.Error()}})
			} else {
				add(named[0])
			}
		}
	}
	return involved
}

// offersOneOf takes resources as name=units.
func offersOneOf(r *ruleset.Rule, resources []string) bool {
	return r != nil && r.Spec.Expose != nil && slices.ContainsFunc(resources, func(item string) bool {
		return strings.HasPrefix(item, ruleset.Resource(r.Spec.Expose)+"=")
	})
}

func (r *testReport) text() string {
	var out strings.Builder
	line := func(format string, args ...any) {
		out.WriteString(display.Printable(fmt.Sprintf(format, args...)) + "\n")
	}
	for _, result := range r.Cases {
		if result.Passed {
			line("ok    %s: %s", result.Test, result.Name)
			continue
		}
		line("FAIL  %s: %s (%s)", result.Test, result.Name, result.Source)
		for _, m := range result.Mismatches {
			line("  %s (- expected, + got):", m.Field)
			for _, item := range m.Missing {
				line("    - %s", item)
			}
			for _, item := range m.Unexpected {
				line("    + %s", item)
			}
		}
		for explained := range strings.Lines("\n" + result.Explanation.text() + "\n") {
			out.WriteString(strings.TrimRight("  "+explained, " \n") + "\n")
		}
	}
	line("%d passed, %d failed", r.Passed, r.Failed)
	return out.String()
}
