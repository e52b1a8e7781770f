package devdir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/hwrules/hwrules/internal/node/expose"
)

const (
	recordName    = "devices.json"
	recordVersion = 1
)

type versioned struct {
	Version int `json:"version"`
}

// storedRecord lasts for one boot, as all of /dev does.
type storedRecord struct {
	versioned
	expose.Record
}

type storedSeniority struct {
	versioned
	expose.Seniority
}

func (d Dir) recordFile(resource string) string { return filepath.Join(d.Path, resource, recordName) }

// seniorityFile is by rule, so that it survives an edit of the resource's name.
func (d Dir) seniorityFile(resource *expose.Resource) string {
	return filepath.Join(d.DistinctPath, resource.Rule()+".json")
}

// Records returns those of all resources. It passes over one that cannot be read, which that resource's own pod reports.
func (d Dir) Records() []expose.Record {
	files, _ := fs.Glob(os.DirFS(d.Path), "[^.]*/*/"+recordName) // The pattern is valid.
	var records []expose.Record
	for _, file := range files {
		if record, err := d.readRecord(path.Dir(file)); err == nil {
			records = append(records, record)
		}
	}
	return records
}

func (d Dir) readRecord(resource string) (expose.Record, error) {
	stored := storedRecord{Record: expose.Record{Resource: resource}}
	err := readFile(d.recordFile(resource), &stored)
	return stored.Record, err
}

func (d Dir) readMemory(resource *expose.Resource) (expose.Memory, error) {
	own, err := d.readRecord(resource.Resource)
	if err != nil {
		return expose.Memory{}, err
	}
	var stored storedSeniority
	if resource.KeepsSeniority() {
		err = readFile(d.seniorityFile(resource), &stored)
	}
	others := slices.DeleteFunc(d.Records(), func(record expose.Record) bool { return record.Resource == resource.Resource })
	return expose.Memory{Own: own, Others: others, Seniority: stored.Seniority}, err
}

func (d Dir) writeMemory(resource *expose.Resource, inventory expose.Inventory) error {
	current := versioned{recordVersion}
	err := writeFile(d.recordFile(resource.Resource), storedRecord{current, resource.Record(inventory)})
	if err == nil && resource.KeepsSeniority() {
		err = writeFile(d.seniorityFile(resource), storedSeniority{current, inventory.Seniority})
	}
	return err
}

// readFile leaves stored as it is if there is no file.
func readFile[T storedRecord | storedSeniority](file string, stored *T) error {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var format versioned
	if err = json.Unmarshal(data, &format); err == nil && format.Version != recordVersion {
		return fmt.Errorf("%s has version %d, which this release cannot read; upgrade hwrules, or remove it from the host", file, format.Version)
	}
	if err = json.Unmarshal(data, stored); err != nil {
		return fmt.Errorf("%s is damaged: %w; remove it from the host, and recreate the pods that use the resource", file, err)
	}
	return nil
}

// writeFile writes nothing if the file is already right.
func writeFile[T storedRecord | storedSeniority](file string, stored T) error {
	data, err := json.MarshalIndent(stored, "", "  ")
	if err != nil {
		return err
	}
	data = append(data, '\n')
	if present, _ := os.ReadFile(file); bytes.Equal(present, data) {
		return nil
	}
	return renameio.WriteFile(file, data, 0o600, renameio.WithTempDir(filepath.Dir(file)))
}
