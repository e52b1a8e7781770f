package settings

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/apply/kmod"
)

// attribute is a file of sysfs, as it was when it was read.
type attribute struct {
	// path is below the root of sysfs, and has no links.
	path string
	// inode changes when the device is replugged, or when the driver that has made the file binds again.
	inode uint64
	value string
	// asleep means that the driver does not show the value just now, as amdgpu does not for a GPU that is suspended.
	asleep bool
}

// find returns the paths of the files that a glob names in a device's directory. It follows no link out of that.
func find(sys string, d sysfs.Device, glob string) ([]string, error) {
	if err := sysfs.CheckSettable(glob); err != nil {
		return nil, err
	}
	root, err := filepath.EvalSymlinks(sys)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(d.Path)
	if err != nil {
		return nil, err
	}
	found := []string{dir}
	var refusal error
	// Each step drops what has left the device, and what it has twice. Links in sysfs form cycles.
	for pattern := range strings.SplitSeq(glob, "/") {
		matches := matchIn(found, pattern)
		found = slices.DeleteFunc(slices.Clone(matches), func(file string) bool { return !strings.HasPrefix(file+"/", dir+"/") })
		if len(found) < len(matches) {
			refusal = fmt.Errorf("%s of %s leads out of the device through a link; name an attribute of the device itself", glob, d.Address)
		}
	}
	// A wildcard also matches the links to a device's driver and bus, so that is no mistake.
	if len(found) == 0 && !strings.ContainsAny(glob, "*?[") {
		return nil, refusal
	}
	for i, file := range found {
		if err := sysfs.CheckSettable(filepath.Base(file)); err != nil {
			return nil, fmt.Errorf("%s of %s: %w", glob, d.Address, err)
		}
		found[i] = strings.TrimPrefix(file, root+"/")
	}
	return found, nil
}

// matchIn returns the entries of some directories whose names match, sorted and with their links followed.
func matchIn(dirs []string, pattern string) []string {
	var matches []string
	for _, dir := range dirs {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // The pattern has been checked.
		for _, name := range names {
			if file, err := filepath.EvalSymlinks(filepath.Join(dir, name)); err == nil {
				matches = append(matches, file)
			}
		}
	}
	slices.Sort(matches)
	return slices.Compact(matches)
}

// choice is the selected word of an attribute that lists all that it takes, as in "[on] auto".
var choice = regexp.MustCompile(`(?:^| )\[([^\] ]+)\](?: |$)`)

func read(sys, path string) (attribute, error) {
	file, err := os.Open(filepath.Join(sys, path))
	if err != nil {
		return attribute{}, kernelsError(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return attribute{}, kernelsError(err)
	}
	// A binary attribute has a size of its own. Reading one, such as a card's registers, can change the device.
	if info.Size() > int64(os.Getpagesize()) {
		return attribute{}, errNotText
	}
	data, err := io.ReadAll(io.LimitReader(file, sysfs.MaxValue+1))
	now := attribute{path: path, inode: info.Sys().(*syscall.Stat_t).Ino, asleep: errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EBUSY)}
	if err != nil {
		return now, kernelsError(err)
	}
	value := strings.TrimSpace(string(data))
	if !utf8.ValidString(value) || strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
		return attribute{}, errNotText
	}
	if selected := choice.FindStringSubmatch(value); selected != nil {
		value = selected[1]
	}
	now.value = value
	return now, nil
}

var errNotText = errors.New("it does not hold one line of text")

// kernelsError leaves out the file's path in the container, which means nothing on the host.
func kernelsError(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return cause.Err
	}
	return err
}

// Same reports whether two values mean the same to the kernel, as 1 and Y do, or CPX and cpx.
func Same(a, b string) bool {
	return kmod.Same(strings.ToLower(strings.TrimSpace(a)), strings.ToLower(strings.TrimSpace(b)))
}
