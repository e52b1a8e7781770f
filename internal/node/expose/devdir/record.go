package devdir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"

	"github.com/google/renameio/v2"

	"github.com/hwrules/hwrules/internal/node/expose"
)

const (
	recordName    = "devices.json"
	recordVersion = 1
)

// record says which device has which id. It lasts for one boot, as all of /dev does.
type record struct {
	Version int               `json:"version"`
	Devices []expose.Identity `json:"devices"`
}

func readRecord(file string) ([]expose.Identity, error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var r record
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; remove it from the host, and recreate the pods that use the resource", file, err)
	}
	if r.Version != recordVersion {
		return nil, fmt.Errorf("%s has version %d, which this release cannot read; upgrade hwrules, or reboot the node", file, r.Version)
	}
	return r.Devices, nil
}

func writeRecord(file string, before, now []expose.Identity) error {
	if reflect.DeepEqual(before, now) {
		return nil
	}
	data, err := json.MarshalIndent(record{Version: recordVersion, Devices: now}, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(file, append(data, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(file)))
}
