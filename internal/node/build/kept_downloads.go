package build

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/node/protocol"
)

// A kept build holds what was downloaded for it, so that the next kernel's build needs no server, and pruning needs no further rule.
// The builder cannot reach the store, so the files pass through Builder.Output, under the same names. It checks each before using it.

// A pin may come from a variable, and so be any text.
var pinFormat = regexp.MustCompile(`^[0-9a-fA-F]+$`)

// downloadName and cloneName return "" for a pin that no content can have.
func downloadName(sum string) string { return nameByPin("sha256-", sum) }
func cloneName(commit string) string { return nameByPin("git-", commit) }

func nameByPin(prefix, pin string) string {
	if !pinFormat.MatchString(pin) {
		return ""
	}
	return path.Join(downloadsDir, prefix+strings.ToLower(pin))
}

func downloadsOf(recipe protocol.Recipe) []string {
	names := []string{downloadName(recipe.Source.SHA256), cloneName(recipe.Source.Commit)}
	for _, firmware := range recipe.FirmwareDownloads {
		names = append(names, downloadName(firmware.SHA256))
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// LendDownloads copies into Builder.Output what any kept build has of a recipe's downloads. The builder fetches the rest.
func (s Store) LendDownloads(recipe protocol.Recipe, output string) {
	for _, name := range downloadsOf(recipe) {
		for _, key := range s.Keys() {
			err := copyDownload(os.DirFS(filepath.Join(s.Dir, key)), output, name)
			if err == nil && !isDamaged(output, name) {
				break
			}
			if !errors.Is(err, fs.ErrNotExist) {
				slog.Warn("a kept download is damaged, or cannot be copied", "build", key, "file", name, "error", err)
			}
		}
	}
}

// isDamaged leaves a clone to the builder, which has Git.
func isDamaged(dir, name string) bool {
	sum, hasOne := strings.CutPrefix(path.Base(name), "sha256-")
	return hasOne && !hasSum(filepath.Join(dir, name), sum)
}

// copyDownload takes anything but a plain file within the limit for absent. The source's scripts could have left it.
func copyDownload(from fs.FS, dir, name string) error {
	if info, err := fs.Lstat(from, name); err != nil || !info.Mode().IsRegular() || info.Size() > maxUnpacked {
		return fs.ErrNotExist
	}
	source, err := from.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	if err := os.MkdirAll(filepath.Join(dir, downloadsDir), 0o755); err != nil {
		return err
	}
	// A source need not be public.
	target, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Sync(), target.Close())
}
