// Package reportdir is the directory in which rules' pods leave their reports for the source, and word of a takeOver for each other.
// A pod holds a lock for as long as it runs, so that the source can tell a live report without a heartbeat on the disk.
package reportdir

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// PodGrace is how long what a rule has left here outlives its pod, so that replacing the pod changes nothing.
const PodGrace = 2 * time.Minute

const reportSuffix, lockSuffix = ".json", ".lock"

// BootID returns the running kernel's. Without it a report is taken for stale, which says so.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// Writer keeps one rule's report.
type Writer struct {
	dir, rule string
	lock      *flock.Flock
}

// NewWriter does no I/O.
func NewWriter(dir, rule string) *Writer {
	return &Writer{dir: dir, rule: rule, lock: flock.New(filepath.Join(dir, rule+lockSuffix))}
}

// Put writes nothing if the file is already right.
func (w *Writer) Put(report protocol.RuleReport) error {
	data, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return w.put(reportSuffix, data)
}

func (w *Writer) put(suffix string, data []byte) error {
	// The lock is shared, since a rule's old and new pods overlap.
	if err := w.lock.RLock(); err != nil {
		return err
	}
	file := filepath.Join(w.dir, w.rule+suffix)
	if present, _ := os.ReadFile(file); bytes.Equal(present, data) {
		return nil
	}
	return renameio.WriteFile(file, data, 0o600, renameio.WithTempDir(w.dir))
}

// Close leaves the report, which goes on counting while the rule's pod is replaced.
func (w *Writer) Close() error { return w.lock.Close() }

// File is a rule's report as the source finds it.
type File struct {
	Rule   string
	Report protocol.RuleReport
	Err    error
	// Live says that the rule's pod runs.
	Live bool
}

// Read returns every report, by the name of its rule.
func Read(dir string) []File {
	entries, _ := os.ReadDir(dir) // Without the directory no rule has reported.
	var files []File
	for _, entry := range entries {
		rule, isReport := strings.CutSuffix(entry.Name(), reportSuffix)
		if !isReport || !entry.Type().IsRegular() {
			continue
		}
		file := File{Rule: rule, Live: isLocked(filepath.Join(dir, rule+lockSuffix))}
		file.Report, file.Err = readReport(filepath.Join(dir, entry.Name()))
		files = append(files, file)
	}
	return files
}

func readReport(name string) (report protocol.RuleReport, _ error) {
	file, err := os.Open(name)
	if err != nil {
		return report, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, protocol.MaxNodeReport+1))
	if err != nil {
		return report, err
	}
	if len(data) > protocol.MaxNodeReport {
		return report, fmt.Errorf("it is larger than %d KiB", protocol.MaxNodeReport>>10)
	}
	if err := json.Unmarshal(data, &report); err != nil {
		return protocol.RuleReport{}, fmt.Errorf("it is malformed: %w", err)
	}
	return report, nil
}

func isLocked(name string) bool {
	lock := flock.New(name, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	got, err := lock.TryLock()
	return err == nil && !got
}

// Remove deletes a report whose pod has gone. The lock stays, since a new pod may just have opened it.
func Remove(dir, rule string) error { return os.Remove(filepath.Join(dir, rule+reportSuffix)) }
