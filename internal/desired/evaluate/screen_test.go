package evaluate

import (
	"testing"

	docs "github.com/hwrules/hwrules/internal/config/ruleset/rulesettest"
	"github.com/hwrules/hwrules/pkg/label"
)

func TestTheScreenGivesCELsAnswerNodeAfterNode(t *testing.T) {
	judge := New(docs.Set(t,
		docs.Rule("one", `when: "hasDevice('ups')"`, docs.Workload),
		docs.Rule("both", `when: "hasDevice('ups') && hasDevice('conbee')"`, docs.Workload),
		docs.Rule("either", `when: "hasDevice('ups') || hasDevice('conbee')"`, docs.Workload),
		docs.Rule("without", `when: "!hasDevice('ups') && hasDevice('conbee')"`, docs.Workload)))
	values := []string{"true", "", "True", "true"}
	for _, ups := range values {
		for _, conbee := range values {
			n := node(set{label.DevicePrefix + "ups": ups, label.DevicePrefix + "conbee": conbee})
			for _, verdict := range judge.Node(n).Verdicts {
				if want, err := verdict.Rule.When.Eval(Facts(n)); err != nil || verdict.Applies() != want {
					t.Errorf("%s on %v is %s; CEL gives %t, %v", verdict.Rule.Name, n.Labels, verdict.Reason, want, err)
				}
			}
		}
	}
}
