package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hwrules/hwrules/internal/rollout"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// scenario is a world driven by a script. The invariants are checked in it too.
type scenario struct {
	*world
	t *testing.T
}

// begin returns a settled cluster with a user's pod on each node.
func begin(t *testing.T, nodes ...[]string) scenario {
	s := scenario{newWorld(nodes...), t}
	t.Cleanup(func() {
		if len(s.violations) > 0 {
			t.Errorf("invariants were broken: %q", s.violations)
		}
		if t.Failed() {
			t.Log(strings.Join(s.log, "\n"))
		}
	})
	s.settle()
	for _, n := range s.nodes {
		s.schedule(n)
	}
	s.log = nil
	return s
}

func alike(count int, labels ...string) [][]string { return slices.Repeat([][]string{labels}, count) }

func (s scenario) settle() {
	s.t.Helper()
	if !s.run() {
		s.t.Fatal("the cluster never comes to rest")
	}
	s.checkStatusIsCurrent()
}

// stepUntil stops a node part of the way through a change.
func (s scenario) stepUntil(n *node, reached func() bool) {
	s.t.Helper()
	for turns := 0; !reached(); turns++ {
		if s.step(n); turns == 100 {
			s.t.Fatalf("%s never gets there; it is%s", n.name, summary(n.state()))
		}
	}
}

func (s scenario) expect(what string, got, want any) {
	s.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// expectStatus wants the message to contain says.
func (s scenario) expectStatus(n *node, rule string, phase state.Phase, reason state.Reason, says string) {
	s.t.Helper()
	if got := n.state().Rules[rule].Status; got.Phase != phase || got.Reason != reason || !strings.Contains(got.Message, says) {
		s.t.Errorf("%s on %s is %+v; want %s, %s, saying %q", rule, n.name, got, phase, reason, says)
	}
}

// deeds are the evictions and one-shot pods since the last call, in order.
func (s scenario) deeds() []string {
	deeds := slices.DeleteFunc(s.log, func(line string) bool { return strings.HasPrefix(line, " ") })
	s.log = nil
	return deeds
}

func (s scenario) tainted() []string {
	var names []string
	for _, n := range s.nodes {
		if rollout.Tainted(n.object) {
			names = append(names, n.name)
		}
	}
	return names
}

// reasons counts the nodes by where a rule stands on them.
func (s scenario) reasons(rule string) map[string]int {
	counts := map[string]int{}
	for _, n := range s.nodes {
		status := n.state().Rules[rule].Status
		counts[strings.TrimSpace(string(status.Phase)+" "+string(status.Reason))]++
	}
	return counts
}
