package reportdir

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// The source leaves its findings here for the rules' pods. One-shot pods leave requests, which it answers by removing them.
const (
	// sourceName can be no rule's.
	sourceName    = "_source"
	healthSuffix  = ".health"
	requestSuffix = ".request"
	healthVersion = 1
	answerPoll    = 100 * time.Millisecond
)

// CheckedDevice is a device that the source checks. Its JSON lasts for one boot, and is read by later releases.
type CheckedDevice struct {
	protocol.Hardware
	Matches []string         `json:"matches,omitempty"`
	Faults  []protocol.Fault `json:"faults,omitempty"`
	Latches
}

// Latches are what a restarted source could not find out again. A reset clears them.
type Latches struct {
	// Instance changes when the device leaves its bus.
	Instance uint64 `json:"instance,omitempty"`
	// Counters has the first value for each check with rises, by its digest.
	Counters map[string]int64 `json:"counters,omitempty"`
	// WedgedUnder is the binding of the driver that has declared the device wedged.
	WedgedUnder uint64 `json:"wedgedUnder,omitempty"`
	// FailedTest says how the test after its last reset has failed.
	FailedTest protocol.Text `json:"failedTest,omitempty"`
}

type healthFile struct {
	Version int             `json:"version"`
	BootID  string          `json:"bootID"`
	Devices []CheckedDevice `json:"devices"`
}

// NewSourceWriter returns the Writer for PutHealth.
func NewSourceWriter(dir string) *Writer { return NewWriter(dir, sourceName) }

// PutHealth writes nothing if the file is already right.
func (w *Writer) PutHealth(bootID string, devices []CheckedDevice) error {
	data, err := json.Marshal(healthFile{healthVersion, bootID, devices})
	if err = errors.Join(err, os.MkdirAll(w.dir, 0o755)); err != nil {
		return err
	}
	return w.put(healthSuffix, data)
}

// Health returns the source's findings in this boot. A file that cannot be read calls no device Faulty.
func Health(dir, bootID string) []CheckedDevice {
	var file healthFile
	data, _ := os.ReadFile(filepath.Join(dir, sourceName+healthSuffix))
	if json.Unmarshal(data, &file) != nil || file.Version != healthVersion || file.BootID != bootID {
		return nil
	}
	return file.Devices
}

// IsHealthFile reports whether a path is that of the source's findings.
func IsHealthFile(path string) bool { return filepath.Base(path) == sourceName+healthSuffix }

// Request asks the source to check every device now.
type Request struct {
	BootID string `json:"bootID"`
	// Address, if set, is that of a device which has been reset, or with FailedTest of one whose test has failed since.
	Address    string        `json:"address,omitempty"`
	FailedTest protocol.Text `json:"failedTest,omitempty"`
}

// ErrNoSource means that the request waits for a source.
var ErrNoSource = errors.New("hwrules-source does not run on the node")

// Ask returns once Health has the answer.
func Ask(ctx context.Context, dir string, request Request) error {
	data, _ := json.Marshal(request) // Strings always encode.
	file := filepath.Join(dir, rand.Text()+requestSuffix)
	err := renameio.WriteFile(file, data, 0o600, renameio.WithTempDir(dir))
	for err == nil {
		if !isLocked(filepath.Join(dir, sourceName+lockSuffix)) {
			err = ErrNoSource
			break
		}
		time.Sleep(answerPoll)
		if _, statErr := os.Stat(file); errors.Is(statErr, fs.ErrNotExist) {
			return nil
		}
		err = ctx.Err()
	}
	// What has been done to a device holds whenever the source learns of it.
	if request.Address == "" {
		_ = os.Remove(file) // The source would remove it too.
	}
	return err
}

// Requests returns those that wait, by their files. One that cannot be read asks for nothing but a check.
func Requests(dir string) map[string]Request {
	entries, _ := os.ReadDir(dir) // Without the directory there are none.
	requests := map[string]Request{}
	for _, entry := range entries {
		if file := filepath.Join(dir, entry.Name()); strings.HasSuffix(file, requestSuffix) {
			var request Request
			data, _ := os.ReadFile(file)
			_ = json.Unmarshal(data, &request)
			requests[file] = request
		}
	}
	return requests
}
