package lastgood

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
)

// findHeirs notes which bad files may be a deleted document's own under a new name.
func (s *State) findHeirs(before *State) {
	bad := s.bad()
	for id, d := range s.deleted {
		justWent := before.good[d.from.Name] != nil && s.seen[d.from.Name] == nil
		var heirs []string
		for _, v := range bad {
			justCame := before.seen[v.Name] == nil
			if s.good[v.Name] == nil && (justWent && justCame || slices.Contains(d.heirs, v.Name)) {
				heirs = append(heirs, v.Name)
			}
		}
		d.heirs = heirs
		s.deleted[id] = d
	}
}

// hashSuffix is what kustomize adds to a ConfigMap's name.
var hashSuffix = regexp.MustCompile(`-[a-z0-9]{10}/`)

// mayBeIn reports whether a deleted document may have moved to a bad file.
func (s *State) mayBeIn(d deletion, v *version) bool {
	if v.holds(d.document.ID) {
		return true
	}
	// A file without errors of its own has shown all that it holds.
	if !v.diags.HasErrors() {
		return false
	}
	renamed := v.Name != d.from.Name && hashSuffix.ReplaceAllString(v.Name, "/") == hashSuffix.ReplaceAllString(d.from.Name, "/")
	if neverRead := v.Err != nil && s.good[v.Name] == nil; neverRead || renamed || slices.Contains(d.heirs, v.Name) {
		return true
	}
	return regexp.MustCompile(`(^|[^-\w])` + d.document.Name + `($|[^-\w])`).Match(v.Data)
}

// expire removes the deleted documents that nothing keeps, and says what keeps the others.
func (s *State) expire(now time.Time, grace time.Duration, running func(string) bool) (notes diag.List, recheck time.Time, lapsed bool) {
	bad := s.bad()
	reasons := map[ruleset.ID]string{}
	overdue := map[ruleset.ID]*ruleset.Document{}
	for id, d := range s.deleted {
		if d.since.IsZero() {
			d.since = now.UTC()
		}
		holder := slices.IndexFunc(bad, func(v *version) bool { return s.mayBeIn(d, v) })
		switch end := d.since.Add(grace); {
		case holder >= 0:
			d.since = time.Time{}
			reasons[id] = fmt.Sprintf("it may have moved to %s, which has errors", bad[holder].Name)
		case now.Before(end):
			if recheck.IsZero() || end.Before(recheck) {
				recheck = end
			}
		case hasDaemon(d.document) && running != nil && running(id.Name):
			reasons[id] = `its driver.daemon is running; to remove it, restore it with when: "false" first`
		default:
			overdue[id] = d.document
		}
		s.deleted[id] = d
	}
	s.keepNamed(overdue, reasons)

	for _, id := range s.deletedIDs() {
		if reason, kept := reasons[id]; kept {
			notes.Warnf(s.deleted[id].document.Pos, "%s %q was deleted, but stays in force because %s", id.Kind, id.Name, reason)
		} else if overdue[id] != nil {
			delete(s.deleted, id)
			lapsed = true
		}
	}
	return notes, recheck, lapsed
}

func hasDaemon(d *ruleset.Document) bool {
	return d.Rule != nil && d.Rule.Spec.Driver != nil && d.Rule.Spec.Driver.Daemon != nil
}

// keepNamed adds a reason for each overdue document that one which stays still needs, directly or through others.
func (s *State) keepNamed(overdue map[ruleset.ID]*ruleset.Document, reasons map[ruleset.ID]string) {
	if len(overdue) == 0 {
		return
	}
	staying := slices.DeleteFunc(s.Documents(), func(d *ruleset.Document) bool { return overdue[d.ID] != nil })
	// A group is needed only as a whole: while it has another member, a deleted one may go.
	survives := map[string]bool{}
	for _, d := range staying {
		survives[d.Group()] = true
	}
	ids := s.deletedIDs()
	for i := 0; i < len(staying); i++ {
		for _, id := range ids {
			user, d := staying[i], overdue[id]
			if d != nil && reasons[id] == "" && (user.Names(d) || !survives[d.Group()] && user.NamesGroupOf(d)) {
				reasons[id] = fmt.Sprintf("%s %q at %s still names it", user.Kind, user.Name, user.Pos)
				staying = append(staying, d)
			}
		}
	}
}
