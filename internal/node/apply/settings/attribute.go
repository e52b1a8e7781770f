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
	names, _ := fs.Glob(os.DirFS(dir), glob) // The pattern has been checked.
	var paths []string
	var refusal error
	for _, name := range names {
		file, err := filepath.EvalSymlinks(filepath.Join(dir, name))
		switch {
		case err != nil:
		case !strings.HasPrefix(file, dir+"/"):
			refusal = fmt.Errorf("%s of %s leads out of the device through a link; name an attribute of the device itself", name, d.Address)
		case sysfs.CheckSettable(filepath.Base(file)) != nil:
			return nil, fmt.Errorf("%s matches %s of %s: %w", glob, name, d.Address, sysfs.CheckSettable(filepath.Base(file)))
		default:
			paths = append(paths, strings.TrimPrefix(file, root+"/"))
		}
	}
	// A wildcard also matches the links to a device's driver and bus. That is no mistake, if it finds something else.
	if len(paths) == 0 {
		return nil, refusal
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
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
	if err != nil {
		return attribute{}, kernelsError(err)
	}
	value := strings.TrimSpace(string(data))
	if !utf8.ValidString(value) || strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
		return attribute{}, errNotText
	}
	if selected := choice.FindStringSubmatch(value); selected != nil {
		value = selected[1]
	}
	return attribute{path: path, inode: info.Sys().(*syscall.Stat_t).Ino, value: value}, nil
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
