package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/rollout/recovery"
	"github.com/hwrules/hwrules/internal/rollout/state"
)

// User is a pod that is without its device, or that there is something else to say about.
type User struct {
	// Pod is namespace/name.
	Pod string `json:"pod"`
	// Node is "" for a pod that waits for the scheduler.
	Node     string          `json:"node"`
	Resource string          `json:"resource"`
	Reason   recovery.Reason `json:"reason"`
	Message  string          `json:"message"`

	rule    string
	remedy  recovery.Remedy
	passing bool
}

func UsersOf(findings []recovery.Finding) []User {
	users := []User{}
	for _, f := range findings {
		users = append(users, User{
			Pod: f.Pod.Namespace + "/" + f.Pod.Name, Node: f.Pod.Spec.NodeName, Resource: f.Resource, Reason: f.Reason, Message: f.Message,
			rule: f.Rule, remedy: f.Remedy, passing: f.Passing,
		})
	}
	// Those that need a person come first, since a long list is cut.
	slices.SortStableFunc(users, func(a, b User) int {
		return cmp.Or(cmp.Compare(b.remedy, a.remedy), strings.Compare(a.Pod, b.Pod))
	})
	return slices.Compact(users)
}

// stalls reports whether nothing but a person or the device itself can end the pod's trouble.
func (u User) stalls() bool {
	return u.remedy == recovery.Wait && u.Reason != recovery.OutOfReach && !u.passing
}

// addUsers keeps a rule from showing as Ready while one of its pods is without its device.
func (n *nodeStatus) addUsers(users deviceUsers) {
	n.Notes = append(n.Notes, users.notes[n.Name]...)
	for i, r := range n.Rules {
		worst := slices.IndexFunc(users.pods, func(u User) bool { return u.Node == n.Name && u.rule == r.Name && u.remedy != recovery.Note })
		if worst < 0 || r.Phase != state.Ready {
			continue
		}
		u := users.pods[worst]
		n.Rules[i].Status = state.Status{Phase: state.Waiting, Reason: state.Reason(u.Reason), Message: "pod " + u.Pod + ": " + u.Message}
		if u.remedy == recovery.NeedsPerson {
			n.Rules[i].Phase = state.Failed
		}
		n.Rules[i].Since, n.Rules[i].onlyForUser = time.Time{}, true
	}
}

func (s *Report) hasUser(test func(User) bool) bool {
	return slices.ContainsFunc(s.Users, test)
}

func needsPerson(u User) bool { return u.remedy == recovery.NeedsPerson }

func lacksDevice(u User) bool { return u.remedy != recovery.Note }

func (s *Report) usersText(all bool) string {
	rows := [][]string{{"POD", "NODE", "RESOURCE", "REASON", "WHY"}}
	for i, u := range s.Users {
		if i == display.MaxRows && !all {
			rows = append(rows, []string{"-", "-", "-", "-", display.Counted(len(s.Users)-i, "further pod") + "; --all shows each"})
			break
		}
		rows = append(rows, []string{u.Pod, display.OrDash(u.Node), u.Resource, string(u.Reason), u.Message})
	}
	if len(rows) == 1 {
		return ""
	}
	return display.Table(rows)
}
