package build

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/node/bundle"
)

// sumsFile lists a kept build's files as sha256sum does.
const sumsFile = "SHA256SUMS"

func sumsOf(files map[string][]byte) (sums []byte) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		// No kernel asks for such a file.
		if !strings.Contains(name, "\n") {
			sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(files[name]), name)
		}
	}
	return sums
}

// isWhole reports whether a kept build is as it was written. One without sums must have modules that can be read.
func isWhole(dir fs.FS, kernel string) bool {
	sums, err := fs.ReadFile(dir, sumsFile)
	if errors.Is(err, fs.ErrNotExist) {
		modules, _ := fs.Sub(dir, "lib") // The name is valid.
		_, err := bundle.Read(modules, kernel)
		return err == nil
	}
	for line := range strings.Lines(string(sums)) {
		sum, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "  ")
		if data, err := fs.ReadFile(dir, name); err != nil || fmt.Sprintf("%x", sha256.Sum256(data)) != sum {
			return false
		}
	}
	return len(sums) > 0
}
