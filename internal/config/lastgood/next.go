package lastgood

import (
	"time"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
)

// Result is what a State means for the controller.
type Result struct {
	// Set is never nil.
	Set *ruleset.Set
	// Diagnostics holds all that is wrong now, not only what is new. Each error is placed in the file that it keeps out of force.
	Diagnostics diag.List
	// Recheck is when the next grace period ends, or zero.
	Recheck time.Time
}

// Next returns the state after reading all of the files.
//
// A bad file leaves its last good version in force. A deleted document stays for grace, and then for as long as
// a document in force names it, or it is a rule whose driver.daemon is still running. Call Next again at
// Result.Recheck, and when running's answer changes.
//
// earlier are the editions that pools run until an edit is promoted to them. The Devices and Pools that they name stay too.
func Next(prev *State, files []File, now time.Time, grace time.Duration, running func(rule string) bool, earlier ...*ruleset.Document) (*State, Result) {
	before := prev.clone()
	versions := before.read(files)
	var gone []string
	for name := range before.good {
		if versions[name] == nil {
			gone = append(gone, name)
		}
	}
	next := before.with(nil, gone)
	next.seen = versions
	if prev != nil && len(gone) == 0 {
		next.rejected = prev.rejected
	}

	// Removing an expired document can admit a file that conflicted with it, and that file can delete more documents.
	for {
		next = next.admit()
		next.trackRenames(before)
		notes, recheck, removed := next.expire(now, grace, running, earlier)
		if removed {
			next.rejected = nil
			continue
		}
		var diags diag.List
		for _, v := range byName(versions) {
			diags = append(diags, v.diags...)
			diags = append(diags, next.rejected[v].diags...)
		}
		set, warnings := ruleset.Assemble(next.Documents())
		diags = append(diags, warnings...)
		diags = append(diags, notes...)
		return next, Result{Set: set, Diagnostics: diags, Recheck: recheck}
	}
}

// bad returns the files whose present version is not in force.
func (s *State) bad() []*version {
	var bad []*version
	for _, v := range byName(s.seen) {
		if s.good[v.Name] != v {
			bad = append(bad, v)
		}
	}
	return bad
}
