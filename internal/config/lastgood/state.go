// Package lastgood decides which documents are in force, as files are edited, broken, moved and deleted.
// It does no I/O and reads no clock.
package lastgood

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
	"github.com/hwrules/hwrules/internal/config/yamldoc"
)

// File is named by its path, or as configmap/<name>/<key>. One with an Err counts as broken, not as deleted.
type File = yamldoc.File

// State is the documents in force, which are always valid together. It is never modified; nil is empty.
type State struct {
	// good is the last good version of each file that exists.
	good map[string]*version
	// deleted are the documents in force that no good file holds.
	deleted map[ruleset.ID]deletion
	// seen is each file as last read. It avoids parsing a file again, and is not stored.
	seen map[string]*version
	// rejected holds for just these documents in force, so a clone lacks it. It spares a sync at which no file has changed, and is not stored.
	rejected rejections
}

// version is a file's content at some time.
type version struct {
	File
	documents []*ruleset.Document
	diags     diag.List
}

type deletion struct {
	document *ruleset.Document
	from     *version
	// since is when the grace period began. It is zero while a bad file may hold the document.
	since time.Time
	// maybeRenamedTo lists the bad files that may be the document's file under a new name. See trackRenames.
	maybeRenamedTo []string
}

func (s *State) clone() *State {
	next := &State{good: map[string]*version{}, deleted: map[ruleset.ID]deletion{}}
	if s != nil {
		maps.Copy(next.good, s.good)
		maps.Copy(next.deleted, s.deleted)
		next.seen = s.seen
	}
	return next
}

// Documents returns all that are in force, identical duplicates included, in a fixed order.
func (s *State) Documents() []*ruleset.Document {
	var documents []*ruleset.Document
	for _, v := range byName(s.good) {
		documents = append(documents, v.documents...)
	}
	return append(documents, s.Deleted()...)
}

// Deleted returns those that no file holds any more.
func (s *State) Deleted() []*ruleset.Document {
	var documents []*ruleset.Document
	for _, id := range s.deletedIDs() {
		documents = append(documents, s.deleted[id].document)
	}
	return documents
}

func (s *State) deletedIDs() []ruleset.ID {
	return slices.SortedFunc(maps.Keys(s.deleted), ruleset.ID.Compare)
}

func byName(versions map[string]*version) []*version {
	var sorted []*version
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		sorted = append(sorted, versions[name])
	}
	return sorted
}

// with returns the state after some files are replaced and others removed. What they no longer hold becomes deleted.
func (s *State) with(replaced []*version, removed []string) *State {
	next := s.clone()
	for _, name := range removed {
		delete(next.good, name)
	}
	for _, v := range replaced {
		next.good[v.Name] = v
	}
	for _, old := range byName(s.good) {
		if next.good[old.Name] == old {
			continue
		}
		// Of duplicates in one file, the first is the one kept.
		for _, d := range slices.Backward(old.documents) {
			next.deleted[d.ID] = deletion{document: d, from: old}
		}
	}
	for _, v := range next.good {
		for _, d := range v.documents {
			delete(next.deleted, d.ID)
		}
	}
	return next
}

// read parses the files that differ from every version known.
func (s *State) read(files []File) map[string]*version {
	versions := make(map[string]*version, len(files))
	earlier := s.Documents()
	for _, file := range files {
		switch {
		case s.good[file.Name].hasContentOf(file):
			versions[file.Name] = s.good[file.Name]
		case s.seen[file.Name].hasContentOf(file):
			versions[file.Name] = s.seen[file.Name]
		default:
			versions[file.Name] = parse(file, earlier)
		}
	}
	return versions
}

func (v *version) hasContentOf(file File) bool {
	return v != nil && v.Err == nil && file.Err == nil && bytes.Equal(v.Data, file.Data)
}

func parse(file File, earlier []*ruleset.Document) *version {
	file.Data = bytes.Clone(file.Data)
	documents, diags := ruleset.ParseFile(file, earlier)
	return &version{file, documents, diags}
}

func (v *version) holds(id ruleset.ID) bool {
	return slices.ContainsFunc(v.documents, func(d *ruleset.Document) bool { return d.ID == id })
}

// Holds reports whether the file, as it is now, is in force.
func (s *State) Holds(file File) bool {
	return s != nil && s.good[file.Name].hasContentOf(file)
}
