package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/rollout/stage"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// WaitingEdit is the edit of a document that has yet to be promoted to a pool.
type WaitingEdit struct {
	ruleset.ID
	// Edition is what a Pool's promote takes. Runs is the one that the pool has meanwhile: "" for a new document, or "unknown".
	Edition string `json:"edition"`
	Runs    string `json:"runs,omitempty"`
	// TiedTo are the other editions of its train.
	TiedTo []string `json:"tiedTo,omitempty"`
	// Canaries is how many count, and Soaking names those that have done so for longest.
	Canaries    int      `json:"canaries"`
	MinCanaries int      `json:"minCanaries"`
	Soaking     []string `json:"soaking,omitempty"`
	state.Status
	Since    time.Time `json:"since,omitzero"`
	SoakEnds time.Time `json:"soakEnds,omitzero"`
	// Idle means that it would change none of the pool's present nodes.
	Idle bool `json:"idle,omitempty"`
}

// WaitingEdits lists a pool's edits, train by train.
func WaitingEdits(pool stage.Pool, set *ruleset.Set) []WaitingEdit {
	var all []WaitingEdit
	for _, train := range pool.Trains(set) {
		for _, id := range train.Edits {
			edit := pool.Waiting[id]
			waiting := WaitingEdit{
				ID: id, Edition: edit.Edition, Canaries: edit.Canaries, MinCanaries: pool.MinCanaries,
				Status: edit.Status(), Since: edit.Since, SoakEnds: edit.SoakEnds, Idle: edit.Idle,
			}
			if edit.Unknown {
				waiting.Runs = "unknown"
			} else if edit.Earlier != nil {
				waiting.Runs = ruleset.EditionName(id, nil, edit.Earlier)
			}
			for _, other := range train.Edits {
				if other != id {
					waiting.TiedTo = append(waiting.TiedTo, pool.Waiting[other].Edition)
				}
			}
			for _, trial := range edit.Trials {
				waiting.Soaking = append(waiting.Soaking, trial.Node)
			}
			all = append(all, waiting)
		}
	}
	return all
}

// soaks is false once the promotion is overdue.
func (e WaitingEdit) soaks() bool {
	return !e.Idle && time.Now().Before(e.SoakEnds.Add(controllerPatience))
}

// Why says what the edit waits for.
func (e WaitingEdit) Why() string {
	if e.Idle {
		return "it would change no node yet; " + e.Message
	}
	return e.Message
}

// editsText shows the edits that would change a node first, and only the first few unless all are asked for.
func (s *Report) editsText(all bool) string {
	var changing, idle [][]string
	for _, pool := range s.Pools {
		for _, edit := range pool.WaitingEdits {
			canaries := "-"
			if edit.MinCanaries > 0 {
				canaries = strings.TrimSpace(fmt.Sprintf("%d/%d %s", edit.Canaries, edit.MinCanaries, display.FirstFew(edit.Soaking)))
			}
			row := []string{edit.Edition, cmp.Or(pool.Name, defaultPoolName), display.OrDash(display.FirstFew(edit.TiedTo)), canaries, string(edit.Reason), edit.Why()}
			if !edit.Idle {
				changing = append(changing, row)
			} else if pool.Name != stage.NoPool {
				idle = append(idle, row)
			}
		}
	}
	rows := slices.Concat(changing, idle)
	if len(rows) == 0 {
		return ""
	}
	if !all && len(rows) > display.MaxRows {
		rows = append(rows[:display.MaxRows], []string{"-", "-", "-", "-", "-", "further editions; --all shows each"})
	}
	return display.Table(slices.Insert(rows, 0, []string{"EDITION", "WAITS FOR POOL", "TIED TO", "CANARIES", "REASON", "WHY"}))
}

// promoteNotes say which entries of a Pool's promote have no effect.
func promoteNotes(spec *ruleset.Pool, pool stage.Pool) []string {
	var notes, unused []string
	for _, edition := range spec.Spec.Promote {
		if slices.ContainsFunc(pool.Edits(), func(id ruleset.ID) bool { return pool.Waiting[id].Edition == edition }) {
			notes = append(notes, "lists "+edition+" under promote, which is not valid without the editions that it is tied to; list those too")
		} else {
			unused = append(unused, edition)
		}
	}
	if len(unused) > 0 {
		notes = append(notes, "lists "+display.FirstFew(unused)+" under promote, and no such edition waits for it, so that does nothing")
	}
	return notes
}

// addWaitsForEdits marks the node's rules that would change if the edits were promoted to its pool.
// The node's own state cannot say so, since nothing is written to it until then. edits are by rule.
func (n *nodeStatus) addWaitsForEdits(staged, promoted *view, node *corev1.Node, edits map[string]stage.Edit) {
	now, nowErr := staged.forecast(node)
	later, laterErr := promoted.forecast(node)
	if nowErr != nil || laterErr != nil {
		return // statusOf has said so.
	}
	for _, outcome := range later.Outcomes {
		edit, waits := edits[outcome.Rule]
		if !waits || outcome.To == now.Outcome(outcome.Rule).To {
			continue
		}
		i := slices.IndexFunc(n.Rules, func(r ruleStatus) bool { return r.Name == outcome.Rule })
		if i < 0 {
			i, n.Rules = len(n.Rules), append(n.Rules, ruleStatus{Name: outcome.Rule, Status: state.NewStatus(state.Verified, "")})
		}
		r, status := &n.Rules[i], edit.Status()
		if r.Reason == state.EarlierPool {
			status.Message = r.Message + "; " + status.Message
		} else if r.Phase != state.Ready {
			continue
		}
		r.Status, r.Since = status, edit.Since
		r.WantedRevision, r.WantedVersion = outcome.Wanted.Revision, outcome.Wanted.Version
	}
	slices.SortFunc(n.Rules, func(a, b ruleStatus) int { return strings.Compare(a.Name, b.Name) })
}
