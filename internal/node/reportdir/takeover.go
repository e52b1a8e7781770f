package reportdir

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// A rule with takeOver leaves its spec here for the other rules' pods. Unlike their records in /dev, it is there when they start after a boot.
const takeOverSuffix = ".takeover"

// TakeOver is one rule's.
type TakeOver struct {
	Spec protocol.Spec
	// Live says that the rule's pod runs.
	Live bool
}

// PutTakeOver keeps the rule's spec for as long as that has takeOver.
func (w *Writer) PutTakeOver(spec protocol.Spec) error {
	if !spec.Expose.TakeOver {
		return RemoveTakeOver(w.dir, w.rule)
	}
	return w.put(takeOverSuffix, []byte(spec.Encode()))
}

// TakeOvers passes over a file that cannot be read, which its rule's pod writes anew.
func TakeOvers(dir string) []TakeOver {
	names, _ := fs.Glob(os.DirFS(dir), "*"+takeOverSuffix) // The pattern is valid.
	var all []TakeOver
	for _, name := range names {
		var spec protocol.Spec
		data, _ := os.ReadFile(filepath.Join(dir, name))
		if json.Unmarshal(data, &spec) == nil && spec.Rule == strings.TrimSuffix(name, takeOverSuffix) {
			all = append(all, TakeOver{spec, isLocked(filepath.Join(dir, spec.Rule+lockSuffix))})
		}
	}
	return all
}

// RemoveTakeOver ends a rule's, if it has one.
func RemoveTakeOver(dir, rule string) error {
	if err := os.Remove(filepath.Join(dir, rule+takeOverSuffix)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
