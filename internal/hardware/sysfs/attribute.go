package sysfs

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Any attribute may be absent, or vanish with its device, so these readers give zero values and no errors.

func text(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(data))
}

func hex(dir, name string) string {
	return strings.TrimPrefix(strings.ToLower(text(dir, name)), "0x")
}

func number(dir, name string) (int, bool) {
	n, err := strconv.Atoi(text(dir, name))
	return n, err == nil
}

func list(dir string) []os.DirEntry {
	entries, _ := os.ReadDir(dir)
	return entries
}

// linkName does not follow the link, which dangles in a recorded tree.
func linkName(dir, name string) string {
	target, err := os.Readlink(filepath.Join(dir, name))
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}

// resolve follows one link by its text, so that the result stays below the root as it was given.
func resolve(dir, name string) string {
	path := filepath.Join(dir, name)
	target, err := os.Readlink(path)
	switch {
	case err != nil:
		return path
	case filepath.IsAbs(target):
		return target
	}
	return filepath.Join(dir, target)
}

func uevent(dir string) map[string]string {
	vars := map[string]string{}
	for line := range strings.SplitSeq(text(dir, "uevent"), "\n") {
		if key, value, ok := strings.Cut(line, "="); ok {
			vars[key] = value
		}
	}
	return vars
}
