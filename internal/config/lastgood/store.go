package lastgood

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/config/diag"
	"github.com/hwrules/hwrules/internal/config/ruleset"
)

// Limits on a State. A ConfigMap holds 1 MiB; the rest is room to record deletions, which cannot be refused.
const (
	MaxStored = 900 << 10
	MaxPlain  = 8 << 20
)

// The stored form is a gzip of one line of JSON, the index, followed by the files' bytes in the index's order.
const formatVersion = 1

type index struct {
	Version int          `json:"version"`
	Files   []storedFile `json:"files"`
}

type storedFile struct {
	Name string `json:"name"`
	Size int    `json:"size"`
	// Deleted marks an old version of a file, of which only these documents are in force.
	Deleted []storedDeletion `json:"deleted,omitempty"`
}

type storedDeletion struct {
	ruleset.ID
	Since time.Time `json:"since,omitzero"`
	// Heirs is deletion.maybeRenamedTo.
	Heirs []string `json:"heirs,omitempty"`
}

// Marshal returns the stored form. Equal states give equal bytes.
func (s *State) Marshal() []byte {
	return compress(s.clone().plain())
}

// Equal reports whether two states have the same stored form.
func (s *State) Equal(other *State) bool { return bytes.Equal(s.plain(), other.plain()) }

// HasVersionOf reports whether some version of a file is in force.
func (s *State) HasVersionOf(file string) bool { return s.good[file] != nil }

// FileNames returns the files that have a version in force.
func (s *State) FileNames() []string {
	if s == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(s.good))
}

func (s *State) plain() []byte {
	versions := byName(s.good)
	var files []storedFile
	for _, v := range versions {
		files = append(files, storedFile{Name: v.Name, Size: len(v.Data)})
	}
	for _, id := range s.deletedIDs() {
		d := s.deleted[id]
		i := slices.Index(versions, d.from)
		if i < 0 {
			i = len(versions)
			versions = append(versions, d.from)
			files = append(files, storedFile{Name: d.from.Name, Size: len(d.from.Data)})
		}
		files[i].Deleted = append(files[i].Deleted, storedDeletion{id, d.since, d.maybeRenamedTo})
	}
	var plain bytes.Buffer
	// Neither these types nor a buffer can make encoding fail.
	_ = json.NewEncoder(&plain).Encode(index{formatVersion, files})
	for _, v := range versions {
		plain.Write(v.Data)
	}
	return plain.Bytes()
}

func compress(plain []byte) []byte {
	var stored bytes.Buffer
	writer := gzip.NewWriter(&stored)
	_, _ = writer.Write(plain)
	_ = writer.Close()
	return stored.Bytes()
}

func (s *State) fits() bool {
	plain := s.plain()
	return len(plain) <= MaxStored || len(plain) <= MaxPlain && len(compress(plain)) <= MaxStored
}

// Unmarshal reads what Marshal wrote; no bytes are an empty State. It fails only if this release cannot compile the documents.
func Unmarshal(stored []byte) (*State, error) {
	s := (*State)(nil).clone()
	if len(stored) == 0 {
		return s, nil
	}
	if err := s.restore(stored); err != nil {
		return nil, fmt.Errorf("reading the stored documents: %w", err)
	}
	return s, nil
}

func (s *State) restore(stored []byte) error {
	reader, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil {
		return err
	}
	plain, err := io.ReadAll(io.LimitReader(reader, 2*MaxPlain))
	if err != nil {
		return err
	}
	line, rest, _ := bytes.Cut(plain, []byte("\n"))
	var header index
	if err := json.Unmarshal(line, &header); err != nil {
		return err
	}
	if header.Version != formatVersion {
		return fmt.Errorf("the format is version %d; this release reads version %d", header.Version, formatVersion)
	}
	for _, file := range header.Files {
		if file.Size < 0 || file.Size > len(rest) {
			return fmt.Errorf("%s is cut short", file.Name)
		}
		if err := s.restoreFile(file, rest[:file.Size]); err != nil {
			return err
		}
		rest = rest[file.Size:]
	}
	_, diags := ruleset.Assemble(s.Documents())
	return firstError(diags)
}

func (s *State) restoreFile(file storedFile, data []byte) error {
	v := &version{File: File{Name: file.Name, Data: data}}
	v.documents, v.diags = ruleset.ParseStored(v.File)
	if err := firstError(v.diags); err != nil {
		return err
	}
	if len(file.Deleted) == 0 {
		s.good[file.Name] = v
	}
	for _, d := range file.Deleted {
		i := slices.IndexFunc(v.documents, func(document *ruleset.Document) bool { return document.ID == d.ID })
		if i < 0 {
			return fmt.Errorf("%s lacks %s %q", file.Name, d.Kind, d.Name)
		}
		s.deleted[d.ID] = deletion{v.documents[i], v, d.Since, d.Heirs}
	}
	return nil
}

func firstError(diags diag.List) error {
	for _, d := range diags {
		if !d.Warning {
			return errors.New(d.String())
		}
	}
	return nil
}
