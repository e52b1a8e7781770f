package kmod

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/google/renameio/v2"
)

// PersistedName names a rule's file in /etc/modprobe.d. It sorts late, because the last option wins.
func PersistedName(rule string) string {
	return "zz-hwrules-" + rule + ".conf"
}

// Persist makes the host's modprobe use these parameters, which are by module and have passed CleanParameters,
// and keeps it from loading the blocked modules. With neither, it removes the rule's file.
func Persist(root, rule string, parameters map[string]map[string]string, blocked []string) error {
	var lines []string
	for _, module := range slices.Sorted(maps.Keys(parameters)) {
		// modprobe takes a backslash as an escape.
		lines = append(lines, fmt.Sprintf("options %s %s\n", module, strings.ReplaceAll(Format(parameters[module]), `\`, `\\`)))
	}
	for _, module := range blocked {
		// The first line stops udev. The second stops a request by name, such as a sound driver's for its GPU.
		lines = append(lines, fmt.Sprintf("blacklist %s\n", module), fmt.Sprintf("install %s /bin/false\n", module))
	}
	return writePersisted(root, rule, lines)
}

// Unblock leaves only the parameters in the rule's file.
func Unblock(root, rule string) error {
	file, err := securejoin.SecureJoin(root, filepath.Join(configDirs[0], PersistedName(rule)))
	if err != nil {
		return err
	}
	text, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lines := slices.Collect(strings.Lines(string(text)))
	return writePersisted(root, rule, slices.DeleteFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "options ") }))
}

func writePersisted(root, rule string, lines []string) error {
	dir, err := securejoin.SecureJoin(root, configDirs[0])
	if err != nil {
		return err
	}
	file := filepath.Join(dir, PersistedName(rule))
	if len(lines) == 0 {
		if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return os.Remove(file)
	}

	text := fmt.Sprintf("# Written by hwrules for the rule %q. Edits are overwritten.\n", rule) + strings.Join(lines, "")
	if old, err := os.ReadFile(file); err == nil && string(old) == text {
		return nil
	}
	if err = os.MkdirAll(dir, 0o755); err == nil {
		err = renameio.WriteFile(file, []byte(text), 0o644, renameio.WithTempDir(dir))
	}
	// Leave out the error's path: it is a random temporary name, and would make every report differ.
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write to the host's %s: %w; set the parameters in the host's own configuration, and drop rebootIfNeeded", configDirs[0], cause.Err)
	}
	return err
}
