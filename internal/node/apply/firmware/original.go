package firmware

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// originalSuffix names the host's own file while a rule's is in its place. Beside it, it keeps its owner, mode and label.
const originalSuffix = ".before-hwrules"

// SetAside makes room for a rule's file, if the host has one of that name.
func SetAside(hostRoot, name string) error {
	target, err := entry(hostRoot, name)
	if err != nil {
		return err
	}
	if err := unlessMissing(os.Rename(target, target+originalSuffix)); err != nil {
		return fmt.Errorf("cannot keep the host's %s: %w; point firmware_class.path at a writable directory", name, errors.Unwrap(err))
	}
	return nil
}

// HasOriginal reports whether a file of the host is set aside.
func HasOriginal(hostRoot, name string) bool {
	target, _ := entry(hostRoot, name) // PutBack reports that.
	_, err := os.Lstat(target + originalSuffix)
	return err == nil
}

// PutBack takes a rule's file away, and returns the host's own if it had one.
func PutBack(hostRoot, name string) error {
	target, err := entry(hostRoot, name)
	if err != nil {
		return err
	}
	if HasOriginal(hostRoot, name) {
		return os.Rename(target+originalSuffix, target)
	}
	return unlessMissing(os.Remove(target))
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
