package lastgood

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
)

// trackRenames records, for each deleted document, the bad files that may be its old file under a new name:
// those that appeared in the same read in which the old file disappeared.
func (s *State) trackRenames(before *State) {
	bad := s.bad()
	for id, d := range s.deleted {
		justDisappeared := before.good[d.from.Name] != nil && s.seen[d.from.Name] == nil
		var names []string
		for _, v := range bad {
			if s.good[v.Name] != nil {
				continue
			}
			justAppeared := before.seen[v.Name] == nil
			if justDisappeared && justAppeared || slices.Contains(d.maybeRenamedTo, v.Name) {
				names = append(names, v.Name)
			}
		}
		d.maybeRenamedTo = names
		s.deleted[id] = d
	}
}

// hashSuffix is what kustomize adds to a ConfigMap's name.
var hashSuffix = regexp.MustCompile(`-[a-z0-9]{10}/`)

// mayBeIn reports whether a deleted document may have moved to a bad file.
func (s *State) mayBeIn(d deletion, v *version) bool {
	// A refused edit deletes nothing, even if it has given the ConfigMap a new suffix.
	renamed := v.Name != d.from.Name && hashSuffix.ReplaceAllString(v.Name, "/") == hashSuffix.ReplaceAllString(d.from.Name, "/")
	if renamed || v.holds(d.document.ID) {
		return true
	}
	// A file that is valid alone was parsed in full, so the document is not in it.
	if !v.diags.HasErrors() {
		return false
	}
	if neverRead := v.Err != nil && s.good[v.Name] == nil; neverRead || slices.Contains(d.maybeRenamedTo, v.Name) {
		return true
	}
	// Compiling the pattern for each pair of a document and a file would be slow.
	name := d.document.Name
	return bytes.Contains(v.Data, []byte(name)) && regexp.MustCompile(`(^|[^-\w])`+name+`($|[^-\w])`).Match(v.Data)
}

// expire removes the deleted documents whose grace period is over, and warns of those that must stay all the same.
// It returns when the next grace period ends, and whether it removed anything.
func (s *State) expire(now time.Time, grace time.Duration, running func(string) bool, earlier []*ruleset.Document) (notes diag.List, recheck time.Time, removed bool) {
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
		case d.document.Rule != nil && d.document.Rule.HasDaemon() && running != nil && running(id.Name):
			reasons[id] = `its driver.daemon is running; to remove it, restore it with when: "false" first`
		default:
			overdue[id] = d.document
		}
		s.deleted[id] = d
	}
	keepForEarlierEditions(overdue, reasons, earlier)
	s.keepReferenced(overdue, reasons)

	for _, id := range s.deletedIDs() {
		if reason, kept := reasons[id]; kept {
			notes.Warnf(s.deleted[id].document.Pos, "%s %q was deleted, but stays in force because %s", id.Kind, id.Name, reason)
		} else if overdue[id] != nil {
			delete(s.deleted, id)
			removed = true
		}
	}
	return notes, recheck, removed
}

// keepForEarlierEditions keeps Pools, which are not staged, and Devices, whose labels those editions go by.
func keepForEarlierEditions(overdue map[ruleset.ID]*ruleset.Document, reasons map[ruleset.ID]string, earlier []*ruleset.Document) {
	for id, d := range overdue {
		if i := slices.IndexFunc(earlier, func(user *ruleset.Document) bool { return user.Names(d) }); i >= 0 && (d.Pool != nil || d.Device != nil) {
			reasons[id] = fmt.Sprintf("a pool still runs an edition of %s %q that names it", earlier[i].Kind, earlier[i].Name)
			delete(overdue, id)
		}
	}
}

// keepReferenced adds a reason to stay for each overdue document that a remaining document refers to, directly or through others.
func (s *State) keepReferenced(overdue map[ruleset.ID]*ruleset.Document, reasons map[ruleset.ID]string) {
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
